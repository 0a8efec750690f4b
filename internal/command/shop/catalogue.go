package shop

import "fmt"

// Books is how many the shop has in its first week.
const Books = 120

// A Book is made up from its number and the week.
type Book struct {
	ID       int    `json:"id"`
	SKU      string `json:"sku"`
	Name     string `json:"name"`
	Author   string `json:"author"`
	Supplier string `json:"supplier"`
	Price    string `json:"price"`

	Tags    []string `json:"-"`
	Stock   int      `json:"-"`
	Reviews []Review `json:"-"`
}

// A Review is of one book.
type Review struct {
	Stars int
	Text  string
}

var (
	subjects  = []string{"Rivers", "茶经", "Clocks", "山海", "Bridges", "园林", "Maps", "星空"}
	forms     = []string{"A Short History", "图解", "Field Notes", "入门", "An Atlas"}
	suppliers = []string{"东方书局", "northwind", "山海图书"}
	tags      = []string{"history", "science", "travel", "art"}
	verdicts  = []string{"Too short", "还可以", "Worth reading twice", "值得收藏", "The best on its subject"}
)

// Each week after the first adds two books, and withdraws the next one whose id
// is a multiple of 37.
const (
	addedPerWeek   = 2
	withdrawnEvery = 37
)

func onSale(id, week int) bool {
	weeksPassed := week - 1
	published := id >= 1 && id <= Books+addedPerWeek*weeksPassed
	withdrawn := id%withdrawnEvery == 0 && id/withdrawnEvery <= weeksPassed
	return published && !withdrawn
}

// price scatters prices from 19.00 to 109.00. One book in 25 gets 2.00 cheaper
// each week, and returns to its full price after five weeks.
func price(id, week int) string {
	cents := 1900 + id*731%9000
	if id%25 == 3 {
		cents -= 200 * ((week - 1) % 5)
	}
	return fmt.Sprintf("%d.%02d", cents/100, cents%100)
}

// book makes a book up, and reports false if it is not on sale that week. The
// arithmetic on its id only serves to make books differ.
func book(id, week int) (Book, bool) {
	if !onSale(id, week) {
		return Book{}, false
	}
	b := Book{
		ID:       id,
		SKU:      fmt.Sprintf("B%04d", id),
		Name:     fmt.Sprintf("%s: %s %d", subjects[id%len(subjects)], forms[id%len(forms)], id),
		Author:   fmt.Sprintf("Author %d", id%17+1),
		Supplier: suppliers[id%len(suppliers)],
		Price:    price(id, week),
		Tags:     []string{tags[id%len(tags)], tags[(id+1)%len(tags)]},
		Stock:    id * 7 % 23,
	}
	for i := range id % 4 {
		stars := (id+i)%len(verdicts) + 1
		b.Reviews = append(b.Reviews, Review{stars, verdicts[stars-1]})
	}
	return b, true
}

func catalogue(week int) (books []Book) {
	for id := 1; id <= Books+addedPerWeek*week; id++ {
		if b, ok := book(id, week); ok {
			books = append(books, b)
		}
	}
	return books
}

// An offer is a book as the redesigned shop shows it.
type offer struct {
	Book
	// Was is last week's price, if that was another.
	Was     string
	Related Book
}

func offerOf(b Book, week int) offer {
	o := offer{Book: b}
	if was := price(b.ID, week-1); was != b.Price {
		o.Was = was
	}
	o.Related, _ = book(b.ID%(withdrawnEvery-1)+1, week) // None of the first books is ever withdrawn.
	return o
}
