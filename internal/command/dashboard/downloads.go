package dashboard

import (
	"cmp"
	"fmt"
	"io"
	"mime"
	"net/http"
	"slices"
	"strings"

	"github.com/recrawl/recrawl/batch"
	"github.com/recrawl/recrawl/internal/command/export"
	"github.com/recrawl/recrawl/internal/command/report"
	"github.com/recrawl/recrawl/spider"
)

var rowFormats = []string{export.JSONLines, export.JSON, export.CSV, export.XLSX}

// A file is a download in any of its formats, of which the first is the default.
type file struct {
	name    string
	formats []string
	write   func(format string, to io.Writer) error
}

type watchedWriter struct {
	io.Writer
	written bool
}

func (w *watchedWriter) Write(p []byte) (int, error) {
	w.written = true
	return w.Writer.Write(p)
}

func (s *server) download(prepare func(*http.Request) (file, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		f, err := prepare(r)
		if err != nil {
			s.fail(w, r, err)
			return
		}
		format := cmp.Or(r.FormValue("format"), f.formats[0])
		if !slices.Contains(f.formats, format) {
			s.fail(w, r, refusal{fmt.Errorf("format must be one of %s", strings.Join(f.formats, ", ")), http.StatusBadRequest})
			return
		}
		w.Header().Set("Content-Type", "application/octet-stream")
		w.Header().Set("Content-Disposition", mime.FormatMediaType("attachment", map[string]string{"filename": f.name + "." + format}))
		to := &watchedWriter{Writer: w}
		if err := f.write(format, to); err != nil && to.written {
			panic(http.ErrAbortHandler) // a part must not pass for the whole
		} else if err != nil {
			w.Header().Del("Content-Disposition")
			s.fail(w, r, err)
		}
	}
}

func (s *server) reportFile(r *http.Request) (file, error) {
	found, err := s.report(r)
	if err != nil {
		return file{}, err
	}
	return file{fmt.Sprintf("report-%s-%s", found.From, found.To), []string{export.XLSX, report.HTML, export.CSV, export.JSON}, found.Write}, nil
}

func (s *server) batchFile(r *http.Request, what string, write func(v chosen, format string, to io.Writer) error) (file, error) {
	v, err := s.chosen(r)
	name := fmt.Sprintf("%s-%s-%s", r.PathValue("spider"), r.PathValue("batch"), what)
	return file{name, rowFormats, func(format string, to io.Writer) error { return write(v, format, to) }}, err
}

func (s *server) itemsFile(r *http.Request) (file, error) {
	return s.batchFile(r, "items", func(v chosen, format string, to io.Writer) error {
		_, err := s.exported(v).Write(r.Context(), format, to)
		return err
	})
}

func (s *server) diffFile(r *http.Request) (file, error) {
	return s.batchFile(r, "diff", func(v chosen, format string, to io.Writer) error {
		if err := checkBaseline(r, v); err != nil {
			return err
		}
		differences := batch.Diff(r.Context(), v.Spider.store, v.Batch.Baseline, v.Batch.Record, "")
		return export.WriteAll(export.NewWriter(format, to, export.DifferenceColumns), differences, export.DifferenceRow)
	})
}

func (s *server) failuresFile(r *http.Request) (file, error) {
	return s.batchFile(r, "failures", func(v chosen, format string, to io.Writer) error {
		row := func(f *batch.Failure) spider.Fields { return export.FailureRow(f, s.Config.Secrets) }
		return export.WriteAll(export.NewWriter(format, to, export.FailureColumns), batch.Failures(r.Context(), v.Spider.store, v.Batch.Number), row)
	})
}
