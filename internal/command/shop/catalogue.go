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

// book returns false for one that is not on sale that week. Each later week
// reprices a few books, withdraws one and adds two.
func book(id, week int) (Book, bool) {
	later := week - 1
	if id < 1 || id > Books+2*later || id%37 == 0 && id/37 <= later {
		return Book{}, false
	}
	cents := 1900 + id*731%9000
	if id%25 == 3 {
		cents -= 200 * (later % 5)
	}
	b := Book{
		ID: id, SKU: fmt.Sprintf("B%04d", id), Name: fmt.Sprintf("%s: %s %d", subjects[id%len(subjects)], forms[id%len(forms)], id),
		Author: fmt.Sprintf("Author %d", id%17+1), Supplier: suppliers[id%len(suppliers)], Price: fmt.Sprintf("%d.%02d", cents/100, cents%100),
		Tags: []string{tags[id%len(tags)], tags[(id+1)%len(tags)]}, Stock: id * 7 % 23,
	}
	for i := range id % 4 {
		stars := (id+i)%len(verdicts) + 1
		b.Reviews = append(b.Reviews, Review{stars, verdicts[stars-1]})
	}
	return b, true
}

func catalogue(week int) (books []Book) {
	for id := 1; id <= Books+2*week; id++ {
		if b, ok := book(id, week); ok {
			books = append(books, b)
		}
	}
	return books
}
