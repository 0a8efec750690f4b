//go:build unix

package main

import (
	"encoding/json"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/recrawl/recrawl/internal/testenv"
)

// priced gives an item's price with the name of its field, or "" for none.
func priced(item map[string]any) (text string) {
	for _, field := range []string{"price", "cost"} {
		if item[field] != nil {
			text += fmt.Sprint(field, "=", item[field])
		}
	}
	return text
}

func bySourceAndID(items []map[string]any) map[string]string {
	prices := map[string]string{}
	for _, item := range items {
		prices[fmt.Sprint(item["_source"], " ", item["id"])] = priced(item)
	}
	return prices
}

// unread returns the ids whose page the newest batch did not get an item from.
func (h *history) unread() map[int]bool {
	unread := maps.Clone(h.site.delisted)
	for _, url := range h.rows("failed s", "url") {
		id, err := strconv.Atoi(strings.TrimPrefix(url, "/p/"))
		testenv.Check(h, err)
		unread[id] = true
	}
	return unread
}

func (h *history) checkExportAndDiff() {
	export := h.start("export s --format json")
	export.wait(0)
	var items []map[string]any
	testenv.Check(h, json.Unmarshal([]byte(export.stdout.String()), &items))
	exported := bySourceAndID(items)
	h.live = maps.Clone(exported)
	var diff []string
	if h.kind == "full" {
		diff = h.checkRefresh(exported)
	} else {
		h.checkIncrement(exported)
	}
	for key, price := range exported {
		if before, had := h.baseline[key]; !had {
			diff = append(diff, "added "+key)
		} else if before != price {
			diff = append(diff, "changed "+key)
		}
	}
	if h.kind != "full" {
		testenv.Equal(h, h.newest.items, len(diff))
	}
	testenv.Equal(h, slices.Sorted(slices.Values(h.rows("diff s", "change", "source", "key"))), slices.Sorted(slices.Values(diff)))
}

// checkRefresh compares the export with the site, adds the unknown items to live, and
// returns the diff of the items that are not exported.
func (h *history) checkRefresh(exported map[string]string) (diff []string) {
	unread := h.unread()
	// The config may have changed since the batch ran.
	source, field := "", "price"
	for key, price := range exported {
		source, _, _ = strings.Cut(key, " ")
		field, _, _ = strings.Cut(price, "=")
	}
	want := map[string]string{}
	for _, id := range h.site.listed {
		price := fmt.Sprint(field, "=", h.site.prices[id])
		if h.site.broken {
			price = ""
		}
		if !unread[id] {
			want[fmt.Sprint(source, " ", id)] = price
		}
	}
	testenv.Equal(h, exported, want)
	testenv.Equal(h, h.newest.items, len(want))

	for key, price := range h.baseline {
		id, _ := strconv.Atoi(strings.Fields(key)[1])
		switch _, seen := exported[key]; {
		case seen:
		case unread[id] && slices.Contains(h.site.listed, id):
			h.live[key] = price
			diff = append(diff, "unknown "+key)
		default:
			diff = append(diff, "removed "+key)
		}
	}
	return diff
}

func (h *history) checkIncrement(exported map[string]string) {
	unread := h.unread()
	for id := range h.owed {
		price, found := exported[fmt.Sprint("shop ", id)]
		if !found && !unread[id] || found && price == "" && !h.mayLackPrice[id] {
			h.Fatalf("item %d: exported %t, with %q", id, found, price)
		}
	}
	for key := range h.baseline {
		if _, found := exported[key]; !found {
			h.Fatalf("%s has left the export", key)
		}
	}
}

// checkSinks is for a sink that was there when the batch became done.
func (h *history) checkSinks() {
	if h.sinkAway || !h.sinkHasBatch {
		return
	}
	db := testenv.OpenSQL(h, filepath.Join(h.dir, "sink.db"))
	var pairs []string
	for _, column := range testenv.Column(h, db, "SELECT name FROM pragma_table_info('s')") {
		pairs = append(pairs, fmt.Sprintf(`'%s', "%[1]s"`, column))
	}
	var rows []map[string]any
	all := testenv.Column(h, db, "SELECT json_group_array(json_object("+strings.Join(pairs, ", ")+")) FROM s WHERE NOT _removed")
	testenv.Check(h, json.Unmarshal([]byte(all[0]), &rows))
	testenv.Equal(h, bySourceAndID(rows), h.live)
	if h.mongo == "" {
		return
	}
	cursor, err := testenv.OpenMongo(h, h.mongo).Collection("s").Find(h.Context(), bson.M{"_removed": false})
	testenv.Check(h, err)
	var documents []map[string]any
	testenv.Check(h, cursor.All(h.Context(), &documents))
	testenv.Equal(h, bySourceAndID(documents), h.live)
}

func (h *history) checkReport() {
	var want, got [2]int
	for _, batch := range slices.Concat(h.lost, slices.Collect(maps.Values(h.counted))) {
		if batch.state == "done" {
			want[0] += batch.items
		} else if h.kind == "full" {
			// The other kinds have passed theirs on.
			want[1] += batch.items
		}
	}
	for _, row := range h.rows("report", "items", "held_items") {
		var items, held int
		_, err := fmt.Sscan(row, &items, &held)
		testenv.Check(h, err)
		got[0] += items
		got[1] += held
	}
	testenv.Equal(h, got, want)
}
