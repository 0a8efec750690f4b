package values

import (
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/dustin/go-humanize"
	"golang.org/x/text/width"

	"github.com/recrawl/recrawl/internal/testenv"
)

func TestNumber(t *testing.T) {
	for text, want := range map[string]string{
		"¥1,299.00": "1299.00", "１２９９": "1299", "-5 %": "-5", "−￥3.5": "-3.5", "$-4": "-4", "In stock (22 available)": "22", "SKU-123": "123",
		"1.2万": "12000", "10万+": "100000", "3.4k": "3400", "已售 10 万余件": "100000", "1.23456万": "12345.6", "2.5亿": "250000000", "3千万": "30000000",
		"10w+": "100000", "1.2w": "12000", "1.5M views": "1500000", "2 million": "2000000", "5kg": "5", "3千克": "3", "60W": "60", "85m²": "85", "5MB": "5",
		"零下5度": "-5", "3 Mio.": "3000000", "5 lakh": "500000", "1.2만": "12000", "(1,234)": "1234",
		"007": "7", ".5": "0.5", "No.5": "5", "12.": "12", "1,23,456": "123456", "1'299.50": "1299.50", "1 299.50": "1299.50", "1.5E-3": "0.0015",
		"12345678901234567890": "12345678901234567890",
	} {
		if got, err := Number(text, AnyDecimal); got != want {
			t.Errorf("%q: got %q, %v; want %s", text, got, err, want)
		}
	}
	for text, want := range map[string]error{
		"1.2.3": errSeparators,
		"10-20": errManyNumbers, "4.5 out of 5": errManyNumbers, "12 345": errGroupOrTwo, "1万2": errManyNumbers, "1万五": errManyNumbers,
		"(1,234.00)": errUnclearSign, "1,234.00-": errUnclearSign, "1½": errUnclearSign, "100 M": errUnclearUnit,
		"面议": errNoNumber, "5m": errUnclearUnit, "512B": errUnclearUnit, strings.Repeat("9", 2000): errTooLong,
	} {
		if got, err := Number(text, AnyDecimal); !errors.Is(err, want) {
			t.Errorf("%.20q: got %q, %v; want %v", text, got, err, want)
		}
	}
	_, err := Number("12.50", DecimalComma)
	testenv.Contains(t, err, errDecimalPoint.Error())
	_, err = Int("12.5", AnyDecimal)
	testenv.Contains(t, err, errNotWhole.Error())
	whole, _ := Int("1,200.00", AnyDecimal)
	testenv.Equal(t, whole, "1200")
}

func TestAPriceReadsBackHoweverItIsWritten(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	pick := func(options ...string) string { return options[random.IntN(len(options))] }
	for range 5000 {
		whole := random.Int64N(1 << random.IntN(50))
		cents := fmt.Sprintf("%02d", random.IntN(100))
		sign := pick("", "", "-")
		point := "."
		group := pick(",", "", "'", "\u00a0")
		if random.IntN(2) == 0 {
			point = ","
			group = pick(".", "", "\u202f")
		}
		text := pick("", "价格：", "Now ") + sign + pick("", "¥", "$", "€ ") + strings.ReplaceAll(humanize.Comma(whole), ",", group) + point + cents + pick("", "元", " EUR", "/kg")
		if random.IntN(4) == 0 {
			text = width.Widen.String(text)
		}
		if got, err := Number(text, Decimal(point)); got != fmt.Sprintf("%s%d.%s", sign, whole, cents) {
			t.Fatalf("%q: got %q, %v", text, got, err)
		}
	}
}

func FuzzNumber(f *testing.F) {
	f.Add("-¥1,299.00e2万+", false)
	f.Fuzz(func(t *testing.T, text string, comma bool) {
		decimal := AnyDecimal
		if comma {
			decimal = DecimalComma
		}
		if number, err := Number(text, decimal); err == nil && (!json.Valid([]byte(number)) || !plainNumber.MatchString(number)) {
			t.Fatalf("%q gave %q", text, number)
		}
	})
}
