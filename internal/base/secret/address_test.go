package secret_test

import (
	"maps"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/recrawl/recrawl/internal/base/secret"
	"github.com/recrawl/recrawl/internal/testenv"
)

var passwords = []string{"plain", "a@b", "a/b", "12/34", "a#b", "12#34", "a?b", "12?x=y", "100%", "p%beef", "a:b", "a b", "a@b/c#d?e", "@", "a@b/c", "密码@1", "a&b"}

func TestAPasswordMayHoldAnyCharacter(t *testing.T) {
	for _, form := range []string{
		"postgres://me:PASSWORD@db/shop", "mongodb://me:PASSWORD@a:1,b:2/shop?replicaSet=rs0", "smtps://me@a.example:PASSWORD@mail.example:465",
		"redis://:PASSWORD@[::1]:6379/0", "postgres://me:PASSWORD@db:5432/shop?application_name=a@b", "me:PASSWORD@tcp(db)/shop",
	} {
		want, _, _ := strings.Cut(strings.Replace(form, ":PASSWORD", "", 1), "?")
		for _, password := range passwords {
			address := strings.Replace(form, "PASSWORD", password, 1)
			escaped := strings.TrimPrefix(url.UserPassword("", password).String(), ":")
			testenv.Equal(t, []string{address, secret.Address(address)}, []string{address, want})
			testenv.Equal(t, secret.Passwords(address)["password"], password)
			testenv.Contains(t, secret.EscapePasswords(address), ":"+escaped+"@")
		}
	}
}

func TestAPasswordMayBeAParameter(t *testing.T) {
	for _, password := range passwords {
		address := "postgres://db:5432/shop?user=me&password=" + password + "&sslmode=require"
		u, err := url.Parse(secret.EscapePasswords(address))
		testenv.Check(t, err)
		testenv.Equal(t, u.Query(), url.Values{"user": {"me"}, "password": {password}, "sslmode": {"require"}})
		testenv.Equal(t, secret.Address(address), "postgres://db:5432/shop")
		testenv.Equal(t, secret.Passwords(address)["password"], password)
	}
}

func TestAddressLeavesOutWhatMayBeAPassword(t *testing.T) {
	for address, want := range map[string]string{
		`host=db password='a host=b\'' dbname=shop`: "host=db dbname=shop",
		`password = "a b" host=db`:                  "host=db",
		"Server=db;User Id=me;Password=hush":        "Server=db",
		"sqlserver://db;user=me;password=hush":      "sqlserver://db;user=me",
		"jdbc:mysql://me:hush@db/shop":              "jdbc:mysql://me@db/shop",
		"10.0.0.1:8080:me:hush":                     "10.0.0.1:…",
		"redis://hush@db":                           "redis://db",
		"redis://:hush":                             "redis://:…",
		"postgres://me:a@b/c@db":                    "postgres://me@db",
		"sqlite:tasks.db":                           "sqlite:tasks.db",
		"http://shop:8080/a/b?mail=a@b.example":     "http://shop:8080/a/b",
	} {
		testenv.Equal(t, secret.Address(address), want)
	}
	found := secret.Passwords(`host=db password='it\'s mine'`)
	testenv.Equal(t, slices.Sorted(maps.Values(found)), []string{"it's mine", `it\'s mine`})
}
