package config

import (
	"strings"
	"testing"

	"github.com/recrawl/recrawl/internal/testenv"
)

func TestASpidersNameDoesNotChangeItsSecrets(t *testing.T) {
	for _, name := range []string{"s", "pages", "tasks", "follow", "headers", "login", "include"} {
		c := parse(t, strings.ReplaceAll(`plugins.pages = { use = "sql", dsn = "host=db password='sink password'" }
[spiders.NAME]
proxies = ["http://me:proxy-password@proxy:8080"]
tasks.urls = ["http://shop.example/?password=site-password"]
pages.p.fields.token = "input.token"`, "NAME", name))
		testenv.Equal(t, strings.Contains(c.Secrets.Mask("sink password proxy-password site-password"), "-password"), false)
		testenv.Equal(t, c.Secrets.Mask("sink password input.token"), "${password} input.token")
		testenv.Equal(t, c.Spiders[0].Job.Secrets["password"], "site-password")
		testenv.Equal(t, c.Spiders[0].Job.Credentials["password"], "proxy-password")
	}
}
