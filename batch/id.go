package batch

import (
	"encoding/base32"
	"encoding/binary"
	"fmt"
	"strings"

	"github.com/zeebo/xxh3"

	"github.com/recrawl/recrawl/spider"
)

func requestID(task *spider.Task) (id RequestID) {
	binary.BigEndian.PutUint64(id[:], ordinal(task.URL)+ordinal(task.Body))
	binary.BigEndian.PutUint64(id[8:], hashAll(task.Method, task.URL, task.Body, task.Page))
	return id
}

// ordinal adds the numbers in s to a hash of the rest of it.
func ordinal(s string) (sum uint64) {
	var number uint64
	rest := make([]byte, 0, 256)
	for _, c := range []byte(s) {
		if c >= '0' && c <= '9' {
			number = number*10 + uint64(c-'0')
		} else {
			sum, number, rest = sum+number, 0, append(rest, c)
		}
	}
	return sum + number + xxh3.Hash(rest)
}

func taskID(task *spider.Task, variant string) (id TaskID) {
	request := requestID(task)
	copy(id[:], request[:])
	if variant != "" {
		binary.BigEndian.PutUint64(id[len(request):], xxh3.HashString(variant))
	}
	return id
}

func hashAll(parts ...string) (sum uint64) {
	for _, part := range parts {
		sum = xxh3.HashStringSeed(part, sum+1)
	}
	return sum
}

// hashFields ignores the order of the names, nulls and the names in ignore.
func hashFields(fields spider.Fields, ignore []string) (sum uint64) {
next:
	for name, value := range fields.All() {
		for _, ignored := range ignore {
			if name == ignored {
				continue next
			}
		}
		if value.Raw != "null" {
			sum += hashAll(name, value.Raw)
		}
	}
	return sum
}

var placeEncoding = base32.NewEncoding("0123456789abcdefghjkmnpqrstvwxyz").WithPadding(base32.NoPadding)

// place is the key of an item that has none: its task and its position.
func place(url string, id TaskID, position int) string {
	sum := xxh3.Hash128(id[:]).Bytes()
	return fmt.Sprintf("%s#%s-%04d", clip(url, 300), placeEncoding.EncodeToString(sum[:10]), position)
}

// clip cuts text to at most limit bytes of valid UTF-8.
func clip(text string, limit int) string {
	return strings.ToValidUTF8(text[:min(len(text), limit)], "")
}
