package source

import (
	"context"
	"strings"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/logging"

	"github.com/recrawl/recrawl/internal/base/secret"
	"github.com/recrawl/recrawl/internal/command/strict"
)

const (
	redisChunk = 1000
	redisPoll  = 100 * time.Millisecond
)

// quietRedis stops the driver from printing the errors that it also returns.
var quietRedis = sync.OnceFunc(logging.Disable)

// A redisList is a source that producers push rows to. Reading takes them off it.
type redisList struct {
	url, key string
	options  *redis.Options
	// wait is how long the list must stay empty for the source to end.
	wait time.Duration
}

func compileRedis(table *strict.Table) reader {
	list := &redisList{
		url:  table.Require("url").Filled(""),
		key:  table.Require("list").Filled(""),
		wait: table.Get("wait").Duration(5*time.Second, 0),
	}
	var err error
	list.options, err = redis.ParseURL(secret.EscapePasswords(list.url))
	if err != nil && list.url != "" {
		table.Get("url").Errorf("%q is not like redis://:password@host:6379/0", secret.Address(list.url))
	}
	return list.read
}

func (l *redisList) read(ctx context.Context, to *sink) error {
	quietRedis()
	options := *l.options // the client changes the options that it is given
	client := redis.NewClient(&options)
	defer func() { _ = client.Close() }()
	lastSeen := time.Now()
	for {
		entries, err := client.LRange(ctx, l.key, 0, redisChunk-1).Result()
		if err != nil {
			return secret.Explain("Redis", l.url, err)
		}
		if len(entries) == 0 {
			if time.Since(lastSeen) >= l.wait {
				return nil
			}
			time.Sleep(redisPoll)
			continue
		}
		if err := l.take(ctx, client, entries, to); err != nil {
			return err
		}
		lastSeen = time.Now()
	}
}

// take removes entries from the list only once their tasks are stored, so that a
// kill loses none.
func (l *redisList) take(ctx context.Context, client *redis.Client, entries []string, to *sink) error {
	for _, entry := range entries {
		if err := to.addLine("the Redis list "+l.key, strings.TrimSpace(entry)); err != nil {
			return err
		}
	}
	if err := to.queue.Flush(); err != nil {
		return err
	}
	// They are removed by value, since producers may push at either end meanwhile.
	removals := client.Pipeline()
	for _, entry := range entries {
		removals.LRem(ctx, l.key, 1, entry)
	}
	_, err := removals.Exec(ctx)
	return secret.Explain("Redis", l.url, err)
}
