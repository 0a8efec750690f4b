package shop

import (
	"fmt"
	"net/http"
	"strings"
	"time"

	"golang.org/x/text/encoding/simplifiedchinese"
)

// The shop has Notices in its first week, and NoticesPerWeek more in each that follows.
const (
	Notices        = 45
	NoticesPerWeek = 5
	noticesPerPage = 10
)

type notice struct {
	ID          int
	Title, Date string
}

func noticeOf(id int) notice {
	day := time.Date(2026, time.November, id, 0, 0, 0, 0, time.UTC)
	return notice{id, fmt.Sprintf("关于第%d批图书采购的公告", id), day.Format(time.DateOnly)}
}

func (s *Shop) newestNotice() int { return Notices + NoticesPerWeek*int(s.week.Load()-1) }

// noticeList has the newest first, below the very first notice, which is pinned to every page.
func (s *Shop) noticeList(w http.ResponseWriter, r *http.Request) {
	page := pathNumber(r)
	top := s.newestNotice() - (page-1)*noticesPerPage
	if page < 1 || top < 2 {
		http.NotFound(w, r)
		return
	}
	notices := []notice{noticeOf(1)}
	for id := top; id > max(1, top-noticesPerPage); id-- {
		notices = append(notices, noticeOf(id))
	}
	next := 0
	if top-noticesPerPage > 1 {
		next = page + 1
	}
	render(w, r, "notices", map[string]any{"Notices": notices, "Next": next})
}

func (s *Shop) noticePage(w http.ResponseWriter, r *http.Request) {
	if id := pathNumber(r); id >= 1 && id <= s.newestNotice() {
		render(w, r, "notice", noticeOf(id))
	} else {
		http.NotFound(w, r)
	}
}

// attachment names its file in raw GBK, as many Chinese sites do. All notices share number 0.
func attachment(w http.ResponseWriter, r *http.Request) {
	name := fmt.Sprintf("第%d批书目.pdf", pathNumber(r))
	if pathNumber(r) == 0 {
		name = "报价须知.pdf"
	}
	encoded, _ := simplifiedchinese.GBK.NewEncoder().String(name) // GBK has all of these characters.
	w.Header().Set("Content-Disposition", "attachment; filename="+encoded)
	w.Header().Set("ETag", `"1"`)
	http.ServeContent(w, r, "", time.Time{}, strings.NewReader("%PDF-1.4\n% "+name+"\n%%EOF\n"))
}
