package procgroup

import (
	"os"
	"os/exec"
	"strconv"
	"syscall"
)

// Isolate gives a command a group of its own, out of the reach of Ctrl-C.
func Isolate(cmd *exec.Cmd) {
	cmd.SysProcAttr = &syscall.SysProcAttr{CreationFlags: syscall.CREATE_NEW_PROCESS_GROUP}
}

// Kill ends a process and its descendants, if it is still there.
func Kill(process *os.Process) { killTree(process.Pid) }

// KillOwn ends the calling process and its descendants.
func KillOwn() { killTree(os.Getpid()) }

func killTree(pid int) { _ = exec.Command("taskkill", "/F", "/T", "/PID", strconv.Itoa(pid)).Run() }
