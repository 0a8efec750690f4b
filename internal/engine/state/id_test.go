package state

import (
	"bytes"
	"fmt"
	"testing"

	"github.com/recrawl/recrawl/batch/store"
	"github.com/recrawl/recrawl/spider"
)

func TestRequestsThatDifferInANumberSortByIt(t *testing.T) {
	for _, shape := range []func(id uint64) spider.Task{
		func(id uint64) spider.Task { return spider.Task{URL: fmt.Sprint("https://a.example/p/", id)} },
		func(id uint64) spider.Task {
			return spider.Task{URL: fmt.Sprint("https://a.example:8443/", id, "_1.html?t=1798914855211")}
		},
		func(id uint64) spider.Task {
			return spider.Task{URL: "https://a.example/v2", Body: fmt.Sprintf(`{"id":%d,"size":20}`, id)}
		},
	} {
		var before store.RequestID
		for _, id := range []uint64{1, 9, 10, 1041, 100012043978, 100012043979, 202701040000012345, 202701040000012346} {
			request := RequestID(new(shape(id)))
			if bytes.Compare(before[:], request[:]) >= 0 {
				t.Errorf("%+v sorts before a lower id", shape(id))
			}
			before = request
		}
	}
	if RequestID(&spider.Task{URL: "https://a.example/1/2"}) == RequestID(&spider.Task{URL: "https://a.example/2/1"}) {
		t.Error("two URLs whose numbers have one sum share an id")
	}
}
