package rules

import (
	"fmt"
	"regexp"
	"slices"

	"github.com/zeebo/xxh3"

	"github.com/recrawl/recrawl/internal/command/strict"
	"github.com/recrawl/recrawl/internal/engine/download"
)

// nameKey matches the keys that say whose an account is.
var nameKey = regexp.MustCompile(`(?i)^(user|login|account|e?mail|phone|mobile)?_?(name|id)?$`)

// compileAccounts makes a login of each table, whose values replace or add to those of the shared form or body.
func (r *Rules) compileAccounts(shared *Login, login, tables strict.Value) (accounts []download.Account) {
	if len(tables.List()) == 0 {
		tables.Errorf("it is empty")
	}
	for i, table := range tables.List() {
		if !table.IsTable() {
			table.Errorf(`it must be like { user = "me", password = "${PASSWORD}" }`)
			continue
		}
		own := *shared
		if body := login.Table().Get("body"); body.Exists() {
			own.request.body = own.request.compileJSON(table.Merge(body, func([]string) [][]string { return nil }))
		} else {
			own.request.addToForm(table.Table())
		}
		account := download.Account{Authenticator: &own, Name: fmt.Sprint("number ", i+1)}
		account.Version = uint16(xxh3.HashString(string(table.JSON()) + shared.URL))
		for _, key := range table.Table().Keys() {
			name := table.Table().Get(key)
			isTaken := func(other download.Account) bool { return other.Name == name.Text("") }
			if nameKey.MatchString(key) && name.IsText() && !slices.ContainsFunc(accounts, isTaken) {
				account.Name = name.Text("")
				break
			}
		}
		accounts = append(accounts, account)
	}
	return accounts
}

// addToForm leaves the request that it was copied from as it is.
func (r *Request) addToForm(values *strict.Table) {
	r.form = slices.DeleteFunc(slices.Clone(r.form), func(old formTemplate) bool { return slices.Contains(values.Keys(), old.name) })
	for name, value := range values.Rest() {
		r.form = append(r.form, formTemplate{name, r.addTemplate(value)})
	}
	if r.method == "" {
		r.method = "POST"
	}
}
