// A server in which each message names a way to panic.
package main

import (
	"errors"
	"fmt"
	"net"
	"os"
)

type giveUp struct{}

var nowhere *int
var noMap map[int]int

//go:noinline
func lookUp(index int) int { return make([]int, 2)[index] }

//go:noinline
func follow() int { return *nowhere }

//go:noinline
func divide(by int) int { return 1 / by }

//go:noinline
func store() { noMap[0] = 1 }

//go:noinline
func complain() { panic("cannot happen") }

//go:noinline
func insist() { panic(errors.New("no such user")) }

// As parsers do, to leave many calls at once.
//
//go:noinline
func leave() { panic(giveUp{}) }

func act(name string) {
	switch name {
	case "lookUp":
		lookUp(len(name))
	case "follow":
		follow()
	case "divide":
		divide(len(name) - 6)
	case "store":
		store()
	case "complain":
		complain()
	case "insist":
		insist()
	case "leave":
		leave()
	case "abortHandler":
		panic(errors.New("net/http: abort Handler"))
	default:
		fmt.Fprintln(os.Stderr, "panic: "+name+"\n\ngoroutine 1 [running]:")
	}
}

// A message is "ACTION" or "ACTION recovered". Without a second word, Sscan has a panic of its own.
func handle(message string) {
	var name, manner string
	fmt.Sscan(message, &name, &manner)
	defer func() {
		if manner == "recovered" {
			recover()
		}
	}()
	act(name)
}

func main() {
	listener, _ := net.Listen("tcp", "127.0.0.1:7007")
	for {
		client, _ := listener.Accept()
		go func() {
			defer client.Close()
			message := make([]byte, 64)
			for size, _ := client.Read(message); size > 0; size, _ = client.Read(message) {
				handle(string(message[:size]))
				client.Write([]byte("done"))
			}
		}()
	}
}
