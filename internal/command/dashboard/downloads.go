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

// A trackingWriter records whether anything has been written to it.
type trackingWriter struct {
	io.Writer
	written bool
}

func (w *trackingWriter) Write(p []byte) (int, error) {
	w.written = true
	return w.Writer.Write(p)
}

// download serves the file that prepare returns, in the format that the request asks for.
func (s *server) download(prepare func(*http.Request) (file, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		f, err := prepare(r)
		if err != nil {
			s.fail(w, r, err)
			return
		}
		format := cmp.Or(r.FormValue("format"), f.formats[0])
		if !slices.Contains(f.formats, format) {
			s.fail(w, r, badRequestf("format must be one of %s", strings.Join(f.formats, ", ")))
			return
		}
		w.Header().Set("Content-Type", "application/octet-stream")
		w.Header().Set("Content-Disposition", mime.FormatMediaType("attachment", map[string]string{"filename": f.name + "." + format}))
		to := &trackingWriter{Writer: w}
		err = f.write(format, to)
		if err != nil && to.written {
			// Breaking the connection keeps the client from taking a part for the whole file.
			panic(http.ErrAbortHandler)
		}
		if err != nil {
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
	return file{
		name:    fmt.Sprintf("report-%s-%s", found.From, found.To),
		formats: []string{export.XLSX, report.HTML, export.CSV, export.JSON},
		write:   found.Write,
	}, nil
}

// batchFile returns a download of the requested batch, whose name ends in suffix.
func (s *server) batchFile(r *http.Request, suffix string, write func(v requestedBatch, format string, to io.Writer) error) (file, error) {
	v, err := s.batchFromPath(r)
	if err != nil {
		return file{}, err
	}
	return file{
		name:    fmt.Sprintf("%s-%s-%s", r.PathValue("spider"), r.PathValue("batch"), suffix),
		formats: rowFormats,
		write:   func(format string, to io.Writer) error { return write(v, format, to) },
	}, nil
}

func (s *server) itemsFile(r *http.Request) (file, error) {
	f, err := s.batchFile(r, "items", func(v requestedBatch, format string, to io.Writer) error {
		_, err := s.itemExport(v).Write(r.Context(), format, to)
		return err
	})
	f.formats = append(slices.Clone(f.formats), export.Parquet)
	return f, err
}

func (s *server) diffFile(r *http.Request) (file, error) {
	return s.batchFile(r, "diff", func(v requestedBatch, format string, to io.Writer) error {
		if err := checkBaseline(r, v); err != nil {
			return err
		}
		differences := batch.Diff(r.Context(), v.Spider.store, v.Batch.Baseline, v.Batch.Record, "")
		return export.WriteAll(export.NewWriter(format, to, export.DifferenceColumns), differences, export.DifferenceRow)
	})
}

func (s *server) failuresFile(r *http.Request) (file, error) {
	return s.batchFile(r, "failures", func(v requestedBatch, format string, to io.Writer) error {
		row := func(f *batch.Failure) spider.Fields { return export.FailureRow(f, s.Config.Secrets) }
		failures := batch.Failures(r.Context(), v.Spider.store, v.Batch.Number)
		return export.WriteAll(export.NewWriter(format, to, export.FailureColumns), failures, row)
	})
}
