package teach

import (
	"strings"
	"testing"

	"github.com/recrawl/recrawl/internal/testenv"
	"github.com/recrawl/recrawl/spider"
)

func TestTypedValuesMakeItems(t *testing.T) {
	for words, want := range map[string][]spider.Fields{
		"name=a link=/p?id=7":       {`{"name":"a","link":"/p?id=7"}`},
		"name=a n=1 name=b n=2":     {`{"name":"a","n":"1"}`, `{"name":"b","n":"2"}`},
		"name=a tags=red tags=blue": {`{"name":"a","tags":["red","blue"]}`},
	} {
		items, err := Items(strings.Fields(words))
		testenv.Check(t, err)
		testenv.Equal(t, items, want)
	}
	_, err := Items([]string{"name=Blue", "kettle"})
	testenv.Contains(t, err, `"kettle" is not like FIELD=VALUE`)
}
