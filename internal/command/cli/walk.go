package cli

import (
	"context"
	"strings"

	"github.com/recrawl/recrawl/internal/command/config"
)

// eachSpider visits the spider that args names, or else all. Then one that has a fault or
// whose visit fails is only named, unless that leaves none.
func (s *session) eachSpider(ctx context.Context, args []string, visit func(*config.Spider) error) error {
	spiders, err := s.spiders(args)
	if err != nil {
		return err
	}
	if len(args) > 0 {
		return visit(spiders[0])
	}
	c := s.app.Config
	if len(spiders) == 0 && len(c.Problems()) > 0 {
		return &config.Error{Problems: c.Problems()}
	}
	// A database that is down is no spider's own trouble.
	if _, err := s.app.Cluster(ctx); err != nil {
		return err
	}
	type failure struct {
		spider string
		err    error
	}
	var failures []failure
	for _, spider := range spiders {
		err := visit(spider)
		if ctx.Err() != nil {
			return ctx.Err()
		}
		if err != nil {
			failures = append(failures, failure{spider.Name, err})
		}
	}
	if len(failures) > 0 && len(failures) == len(spiders) {
		return failures[0].err
	}
	for _, problem := range c.OtherProblems() {
		s.tellf("%s", problem)
	}
	for _, faulty := range c.Faulty {
		s.tellf("The spider %s is left out: %s", faulty.Name, strings.Join(faulty.Problems, "; "))
	}
	for _, failed := range failures {
		s.tellf("The spider %s is left out: %v", failed.spider, failed.err)
	}
	return nil
}
