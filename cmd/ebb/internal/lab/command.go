//go:build !js

package lab

import (
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"os/signal"
	"runtime"
	"strconv"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/ebbretry/ebb/cmd/ebb/internal/cmdline"
	"github.com/ebbretry/ebb/internal/suggest"
)

// The port is fixed so that a link made on one machine opens on another.
const usualAddress = "127.0.0.1:8322"

// Command returns ebb lab.
func Command() *cobra.Command {
	var addr string
	var noOpen bool
	cmd := &cobra.Command{
		Use:   "lab",
		Short: "Explore the simulations in a browser",
		Long: `Explore the simulations in a browser.

The lab prints its address, opens it, and serves until you press Ctrl-C. It needs
no network. If the usual port is taken, it picks a free one.`,
		Example: `  ebb lab
  ebb lab --no-open --addr 127.0.0.1:9000`,
		Args: cmdline.AtMostArgs(0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			host, _, err := net.SplitHostPort(addr)
			if err != nil {
				return fmt.Errorf("--addr %s: write a host and a port, as in %s", suggest.Quote(addr), usualAddress)
			}
			listener, err := net.Listen("tcp", addr)
			if err != nil && !cmd.Flags().Changed("addr") {
				listener, err = net.Listen("tcp", net.JoinHostPort(host, "0"))
			}
			if err != nil {
				return fmt.Errorf("--addr %s: %w", suggest.Quote(addr), errors.Unwrap(err))
			}
			ctx, stop := signal.NotifyContext(cmd.Context(), os.Interrupt, syscall.SIGTERM)
			defer stop()
			announce(listener.Addr().(*net.TCPAddr), !noOpen)
			return Serve(ctx, listener, host)
		},
	}
	cmd.Flags().StringVar(&addr, "addr", usualAddress, "the `HOST:PORT` to listen on; port 0 picks a free one")
	cmd.Flags().BoolVar(&noOpen, "no-open", false, "print the address, and open no browser")
	return cmd
}

// announce prints the lab's address and, if asked, opens it in a browser.
func announce(addr *net.TCPAddr, open bool) {
	host := addr.IP.String()
	if addr.IP.IsUnspecified() {
		host = "localhost"
	}
	url := "http://" + net.JoinHostPort(host, strconv.Itoa(addr.Port)) + "/"
	fmt.Println(url)
	if !addr.IP.IsLoopback() {
		fmt.Fprintln(os.Stderr, "The lab has no password: anyone who can reach this port can run simulations here.")
	}
	fmt.Fprintln(os.Stderr, "The lab is running. Press Ctrl-C to stop it.")
	if open {
		go func() {
			if err := browserCommand(url).Run(); err != nil {
				fmt.Fprintln(os.Stderr, "No browser opened; paste the address into one.")
			}
		}()
	}
}

func browserCommand(url string) *exec.Cmd {
	switch runtime.GOOS {
	case "darwin":
		return exec.Command("open", url)
	case "windows":
		return exec.Command("rundll32", "url.dll,FileProtocolHandler", url)
	}
	return exec.Command("xdg-open", url)
}
