package values

import (
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"

	"golang.org/x/text/language"
	"golang.org/x/text/message"
)

// In these tables "" stands for an error.
func TestNumbersNeedNoSettingWhereThereIsOneReading(t *testing.T) {
	for text, want := range map[string]string{
		"2Männer": "2", "Kettle - €19.90": "19.90", "-R$ 5,00": "-5.00", "-EUR 5": "-5", "$(1,234.00)": "-1234.00", "($5.00)": "",
		"Rp 31.500": "31500", "1.899,-": "1899", ",89 €": "0.89", "Rs.99": "99", "12,50 €": "12.50", "1 234 €": "1234", "1.234,56": "1234.56",
		"12€50": "12.50", "KD 1.250": "1.250", "$3.499": "", "1,799 €/l": "", "31.500": "", "3.142": "3.142", "1.250 kg": "1.250", "١٢٫٥": "12.5",
		"£5m": "5000000", "1,5 млн руб.": "1500000", "1亿2000万": "120000000", "三百零五元": "305", "一万五": "15000", "一般": "", "3块五": "", "RM-100": "",
	} {
		if got, err := Number(text, AnyDecimal); got != want {
			t.Errorf("%q: got %q, %v; want %q", text, got, err, want)
		}
	}
}

func TestEveryPartOfATimeIsAccountedFor(t *testing.T) {
	for text, want := range map[string]string{
		"3天后": "04-03 12:00", "in 2 hours": "03-31 14:00", "six days ago": "03-25 12:00", "the day before yesterday": "03-29 00:00",
		"昨晚8:00": "03-30 20:00", "昨天晚8点": "03-30 20:00", "today 10:04am": "03-31 10:04", "2 Jan 2027 10h11": "01-02 10:11",
		"yesterday at noon": "03-30 12:00", "上周三": "03-24 00:00", "last Monday": "03-29 00:00", "二十三天前": "03-08 12:00", "1天3小时前": "03-30 09:00",
		"half an hour ago": "03-31 11:30", "2027年1月2日下午三点一刻": "01-02 15:15", "2027-01-02 15:04 美东时间": "01-03 04:04",
		"Published: Jan. 2, 2027 3 p.m. PT": "01-03 07:00", "北京时间1月2日 10:00 人民日报 阅读 123": "01-02 10:00",
		"Monday next week": "04-05 00:00", "周三下雨": "", "Monday": "", "3 days before Jan 2, 2027": "", "2-3 days ago": "", "2027-01-02 8:00 abends": "", "2027-01-02 1011": "", "十几天前": "", "2027年1月2日前": "",
	} {
		at, _, err := Time(text, now)
		if (err != nil) != (want == "") || (err == nil && at.Format("01-02 15:04") != want) {
			t.Errorf("%q: got %v, %v; want %q", text, at, err, want)
		}
	}
}

func TestAPriceReadsBackFromEveryLocale(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 3))
	forms := []string{"# €", "€#", "R$ #", "# zł", "CHF #", "Price: # kr.", "₹#", "# руб."}
	for locale := range strings.FieldsSeq("en de fr de-CH en-IN pt-BR ru sv pl ar-EG fa bn my ja tr") {
		printer := message.NewPrinter(language.MustParse(locale))
		for range 300 {
			decimals := 2 * random.IntN(2)
			value := float64(random.Int64N(1<<random.IntN(40))) / 100
			text := strings.Replace(forms[random.IntN(len(forms))], "#", printer.Sprintf("%."+strconv.Itoa(decimals)+"f", value), 1)
			if got, err := Number(text, AnyDecimal); got != strconv.FormatFloat(value, 'f', decimals, 64) {
				t.Fatalf("%s %q: got %q, %v", locale, text, got, err)
			}
		}
	}
}

func BenchmarkNumber(b *testing.B) {
	for _, text := range []string{"19.90", "$1,299.00"} {
		b.Run(text, func(b *testing.B) {
			for b.Loop() {
				_, _ = Number(text, AnyDecimal)
			}
		})
	}
}

func BenchmarkTime(b *testing.B) {
	for _, text := range []string{"2027-01-02T10:00:00Z", "Jan 2, 2027 3:04 PM", "3小时前"} {
		b.Run(text, func(b *testing.B) {
			for b.Loop() {
				_, _, _ = Time(text, now)
			}
		})
	}
}
