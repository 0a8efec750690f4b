package rules_test

import (
	"net/http"
	"testing"

	"github.com/recrawl/recrawl/internal/crawltest"
	"github.com/recrawl/recrawl/internal/testenv"
)

const loginRules = "login = { url = 'SITE/login', form.user = 'reader' }\ntasks.urls = ['SITE/p']\npages.p.fields.title = 'h1'"

func TestLoginPostsToAURLThatRefusesGET(t *testing.T) {
	site := crawltest.NewSite(t, map[string]string{"/p": "<h1>x</h1>"})
	site.Handle("/login", func(w http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodPost {
			w.WriteHeader(http.StatusMethodNotAllowed)
		}
	})
	summary := crawltest.New(t, site, loginRules).Run()
	testenv.Equal(t, summary.Counts.Items, 1)
	post := site.Hits()[1]
	testenv.Equal(t, []string{post.Method, post.URI, post.Body}, []string{"POST", "/login", "user=reader"})
}

func TestLoginSendsNothingAfterAnErrorThatOnlyMentions405(t *testing.T) {
	site := crawltest.NewSite(t, map[string]string{"/p": "<h1>x</h1>"})
	// The error for a redirect that cannot be followed quotes its target.
	site.Handle("/login", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Location", "app:HTTP 405")
		w.WriteHeader(http.StatusFound)
	})
	summary := crawltest.New(t, site, loginRules).Run()
	testenv.Contains(t, summary.Reason, "login failed", "HTTP 405")
	testenv.Equal(t, site.TakeURIs(), []string{"/login"})
}
