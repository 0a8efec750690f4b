//go:build unix

// Package procgroup starts and ends a process together with its descendants.
package procgroup

import (
	"os"
	"os/exec"
	"syscall"
)

// Isolate gives a command a group of its own, out of the reach of Ctrl-C.
func Isolate(cmd *exec.Cmd) { cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true} }

// Kill ends the group of an isolated process, if any of it is left.
func Kill(process *os.Process) { _ = syscall.Kill(-process.Pid, syscall.SIGKILL) }

// KillOwn ends the group of the calling process, which must be an isolated one.
func KillOwn() { _ = syscall.Kill(0, syscall.SIGKILL) }
