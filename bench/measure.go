package main

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// A sample is one run of a whole process.
type sample struct {
	took time.Duration
	// peak adds up the peak resident memory of the process and of its children,
	// counting once the pages of a program that several of them run.
	peak int64
}

func (s sample) perSecond(count int) float64 { return float64(count) / s.took.Seconds() }

// median sorts the samples, and returns the middle time with the highest peak of memory.
func median(samples []sample) sample {
	slices.SortFunc(samples, func(a, b sample) int { return int(a.took - b.took) })
	middle := samples[len(samples)/2]
	for _, s := range samples {
		middle.peak = max(middle.peak, s.peak)
	}
	return middle
}

// measure runs a command, which must succeed. Memory is read from Linux's /proc.
func measure(command *exec.Cmd) sample {
	if command.Stderr == nil {
		command.Stderr = new(bytes.Buffer)
	}
	started := time.Now()
	check(command.Start())
	ended := make(chan error, 1)
	go func() { ended <- command.Wait() }()
	peaks := map[string]int64{}
	for {
		select {
		case err := <-ended:
			s := sample{took: time.Since(started)}
			if err != nil {
				log.Panicf("%s: %v\n%s", command, err, command.Stderr)
			}
			for _, peak := range peaks {
				s.peak += peak
			}
			return s
		case <-time.After(100 * time.Millisecond):
			readPeaks(fmt.Sprint(command.Process.Pid), "", peaks)
		}
	}
}

// readPeaks records the peak memory of a process and of its descendants, by their ids.
// It passes over a process that has just ended.
func readPeaks(pid, parentProgram string, peaks map[string]int64) {
	status, _ := os.ReadFile("/proc/" + pid + "/status")
	size := func(name string) int64 {
		var kibibytes int64
		_, line, _ := strings.Cut(string(status), name)
		_, _ = fmt.Sscan(line, &kibibytes)
		return kibibytes << 10
	}
	peak := size("VmHWM:")
	program, _ := os.Readlink("/proc/" + pid + "/exe")
	if program == parentProgram {
		peak -= size("RssFile:")
	}
	peaks[pid] = max(peaks[pid], peak)
	for _, list := range must(filepath.Glob("/proc/" + pid + "/task/*/children")) {
		children, _ := os.ReadFile(list)
		for child := range strings.FieldsSeq(string(children)) {
			readPeaks(child, program, peaks)
		}
	}
}

// interrupt stops a running command as Ctrl-C would, and checks that it ends well.
func interrupt(command *exec.Cmd) {
	check(command.Process.Signal(os.Interrupt))
	if err := command.Wait(); err != nil {
		log.Panicf("%s: %v", command, err)
	}
}

// verify checks that JSON Lines hold each of the products once, and nothing else.
func verify(who string, items io.Reader, count, week int) {
	seen := make([]bool, count+1)
	missing := count
	lines := bufio.NewScanner(items)
	for lines.Scan() {
		var got product
		check(json.Unmarshal(lines.Bytes(), &got))
		var id int
		_, err := fmt.Sscanf(got.SKU, "P%d", &id)
		known := err == nil && id < len(seen)
		if !known || seen[id] || got != productAt(id, week) {
			log.Panicf("%s gave a wrong or repeated item: %s", who, lines.Text())
		}
		seen[id] = true
		missing--
	}
	if missing != 0 {
		log.Panicf("%s missed %d items", who, missing)
	}
}

func check(err error) {
	if err != nil {
		log.Panic(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}
