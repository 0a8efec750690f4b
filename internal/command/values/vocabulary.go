package values

import (
	"strings"
	"time"
)

// A meaning is what a word says about a time.
type meaning struct {
	class class
	value int
	// period is the part of the day that a word such as 昨晚 gives beside its day.
	period period
}

// The lengths of units in seconds. Those of a month and a year only tell them from the others.
const (
	secondsPerDay   = 24 * 3600
	secondsPerMonth = 30 * secondsPerDay
	secondsPerYear  = 12 * secondsPerMonth
)

// meanings lists words and phrases in lower case, with a comma between them.
var meanings = map[string]meaning{
	"a,an":                 {class: article, value: 1},
	"half,and a half,半":    {class: half, value: 30},
	"quarter,a quarter,一刻": {class: quarters, value: 15},
	"三刻":                   {class: quarters, value: 45},
	"st,nd,rd,th":          {class: ordinalEnd},

	"大前天": {class: namedDay, value: -3},
	"day before yesterday,前天,前日,一昨日": {class: namedDay, value: -2},
	"yesterday,昨天,昨日":                {class: namedDay, value: -1},
	"today,今天,今日,本日":                 {class: namedDay},
	"tomorrow,明天,明日":                 {class: namedDay, value: 1},
	"day after tomorrow,后天,後天,明後日":   {class: namedDay, value: 2},
	"大后天,大後天":                        {class: namedDay, value: 3},
	"前晚":                             {namedDay, -2, night},
	"last night,昨晚,昨夜":               {namedDay, -1, night},
	"昨晨,昨早":                          {namedDay, -1, morning},
	"this morning,今早,今晨":             {namedDay, 0, morning},
	"this afternoon":                 {namedDay, 0, afternoon},
	"tonight,this evening,今晚,今夜":     {namedDay, 0, night},
	"明早,明晨":                          {namedDay, 1, morning},
	"明晚":                             {namedDay, 1, night},

	"前年":                   {class: namedYear, value: -2},
	"last year,去年":         {class: namedYear, value: -1},
	"this year,今年":         {class: namedYear},
	"next year,明年":         {class: namedYear, value: 1},
	"上月,上个月,上個月":           {class: namedMonth, value: -1},
	"本月,这个月,這個月":           {class: namedMonth},
	"下月,下个月,下個月":           {class: namedMonth, value: 1},
	"上上":                   {class: namedWeek, value: -2},
	"last week,上":          {class: namedWeek, value: -1},
	"this week,this,本,这,這": {class: namedWeek},
	"next week,下":          {class: namedWeek, value: 1},
	"下下":                   {class: namedWeek, value: 2},
	"last,this past":       {class: lastOrNext, value: -1},
	"next,this coming":     {class: lastOrNext, value: 1},

	"am,a.m": {class: meridiem, period: am},
	"pm,p.m": {class: meridiem, period: pm},
	"凌晨,午前":  {class: partOfDay, period: am},
	"morning,in the morning,上午,早上,早晨,清晨,早": {class: partOfDay, period: morning},
	"中午": {class: partOfDay, period: midday},
	"afternoon,in the afternoon,下午,午后,午後,傍晚":           {class: partOfDay, period: afternoon},
	"evening,in the evening,night,晚上,晚间,晚間,夜里,夜间,深夜,晚": {class: partOfDay, period: night},
	"noon,midday,正午": {class: namedHour, value: 12},
	"midnight,午夜":    {class: namedHour},
	"t":              {class: isoT},

	"s,sec,secs,second,seconds,秒钟,秒鐘": {class: unit, value: 1},
	"m,min,mins,minute,minutes,分钟,分鐘": {class: unit, value: 60},
	"hr,hrs,hour,hours,小时,小時,钟头":      {class: unit, value: 3600},
	"d,day,days,天":                    {class: unit, value: secondsPerDay},
	"w,wk,wks,week,weeks,周,週,星期,礼拜":   {class: unit, value: 7 * secondsPerDay},
	"fortnight":                 {class: unit, value: 14 * secondsPerDay},
	"mo,mos,month,months,个月,個月": {class: unit, value: secondsPerMonth},
	"y,yr,yrs,year,years":       {class: unit, value: secondsPerYear},
	"年,년":                       {class: yearMark, value: secondsPerYear},
	"月,월":                       {class: monthMark, value: secondsPerMonth},
	"日,일":                       {class: dayMark, value: secondsPerDay},
	"号,號":                       {class: dayMark},
	"h":                         {class: hourMark, value: 3600},
	"o'clock,uhr,点,點,点钟,點鐘,时,時": {class: hourMark},
	"分": {class: minuteMark, value: 60},
	"秒": {class: secondMark, value: 1},

	"ago,前,之前,以前":                    {class: direction, value: -1},
	"from now,later,后,後,之后,之後,以后,以後": {class: direction, value: 1},
	"just now,right now,moments ago,a moment ago,a few seconds ago,刚刚,剛剛,刚才,剛才": {class: justNow},
	"in":                      {class: wordIn},
	"of":                      {class: wordOf},
	"past":                    {class: wordPast},
	"time,时间,時間":              {class: wordTime},
	"the,at,on,and,个,個,的,整,许": {class: ignoredGap},

	"view,views,comment,comments,read,reads,likes,shares,replies,阅读,阅读量,阅读数,浏览,浏览量,浏览次数,点击,点击量,点击数,评论,点赞,回复": {class: counter},
	"by,via,from,published,posted,updated,modified,edited,created,last updated,last modified,last edited,last update,date,start,end," +
		"发布,發布,發佈,发表,發表,更新,最后,最後,修改,创建,上传,上架,上映,上线,下单,发货,开始,结束,截止,日期,来源,來源,作者,编辑": {class: label},
	"before,after,earlier,prior,previous,following,eve,every,few,several,couple,hundred,thousand,weekend,dawn,dusk,bc,bce," +
		"eastern,central,mountain,pacific,local time,当地时间,當地時間,民国,民國,农历,農曆,公元前,次日,翌日,半夜,几,幾,每": {class: modifier},
}

// vocabulary gives the meaning of each word and phrase.
var vocabulary = buildVocabulary()

// phraseStarts holds the beginnings of the vocabulary's phrases, up to the end of a word.
var phraseStarts = func() map[string]bool {
	starts := map[string]bool{}
	for phrase := range vocabulary {
		for end := range phrase {
			starts[phrase[:end]] = !splitsWord(phrase, end) || starts[phrase[:end]]
		}
	}
	return starts
}()

func buildVocabulary() map[string]meaning {
	words := map[string]meaning{}
	addNumberWords(words)
	addCalendarWords(words)
	for name := range locationByName {
		if name != strings.ToUpper(name) || isUnspaced(firstRune(name)) {
			words[name] = meaning{class: zoneName}
		}
	}
	for phrases, m := range meanings {
		for phrase := range strings.SplitSeq(phrases, ",") {
			words[phrase] = m
		}
	}
	return words
}

func addCalendarWords(words map[string]meaning) {
	for month := time.January; month <= time.December; month++ {
		name := strings.ToLower(month.String())
		words[name] = meaning{class: monthName, value: int(month)}
		words[name[:3]] = words[name]
	}
	words["sept"] = words["sep"]
	for day, numeral := range []string{"一", "二", "三", "四", "五", "六", "日", "天"} {
		weekday := meaning{class: weekdayName, value: min(day, 6)}
		name := strings.ToLower(time.Weekday((weekday.value + 1) % 7).String())
		for _, word := range []string{name, name[:3], "周" + numeral, "週" + numeral, "星期" + numeral, "礼拜" + numeral} {
			words[word] = weekday
		}
	}
	words["tues"] = words["tue"]
	words["thur"] = words["thu"]
	words["thurs"] = words["thu"]
}

func addNumberWords(words map[string]meaning) {
	cardinals := strings.Fields(`one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen
		sixteen seventeen eighteen nineteen`)
	ordinals := strings.Fields(`first second third fourth fifth sixth seventh eighth ninth tenth eleventh twelfth thirteenth
		fourteenth fifteenth sixteenth seventeenth eighteenth nineteenth`)
	for i := range cardinals {
		words[cardinals[i]] = meaning{class: numberWord, value: i + 1}
		words[ordinals[i]] = meaning{class: ordinalWord, value: i + 1}
	}
	for i, tens := range strings.Fields("twenty thirty forty fifty sixty seventy eighty ninety") {
		value := 20 + 10*i
		words[tens] = meaning{class: numberWord, value: value}
		words[strings.TrimSuffix(tens, "y")+"ieth"] = meaning{class: ordinalWord, value: value}
		for ones := range 9 {
			for _, gap := range []string{" ", "-"} {
				words[tens+gap+cardinals[ones]] = meaning{class: numberWord, value: value + ones + 1}
				words[tens+gap+ordinals[ones]] = meaning{class: ordinalWord, value: value + ones + 1}
			}
		}
	}
}
