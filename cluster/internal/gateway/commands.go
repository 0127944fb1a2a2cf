package gateway

import (
	"bytes"
	"fmt"
	"strings"
)

// These may skip the ordering. The service has the last word, so a wrong entry would only cost time.
var reads = map[string]bool{"GET": true, "MGET": true, "EXISTS": true, "STRLEN": true}

var okReply = []byte("+OK\r\n")

// answerLocally returns the reply to a command about the connection, or nil if the command is for the service.
func answerLocally(name string, arguments [][]byte) []byte {
	switch name {
	case "PING", "ECHO":
		if len(arguments) == 1 {
			return bulk(arguments[0])
		}
		if name == "PING" && len(arguments) == 0 {
			return []byte("+PONG\r\n")
		}
		return errorReply("wrong number of arguments for '" + name + "' command")
	case "QUIT":
		return okReply
	case "SELECT":
		if len(arguments) == 1 && string(arguments[0]) == "0" {
			return okReply
		}
		return errorReply("there is only database 0")
	case "CLIENT":
		if hasSubcommand(arguments, "SETNAME") || hasSubcommand(arguments, "SETINFO") {
			return okReply
		}
	case "CONFIG":
		// Clients ask for settings when they connect. Here each one is empty.
		if hasSubcommand(arguments, "GET") && len(arguments) == 2 {
			return bytes.Join([][]byte{[]byte("*2\r\n"), bulk(arguments[1]), bulk(nil)}, nil)
		}
	case "HELLO":
		return []byte("-NOPROTO only version 2 of the protocol is spoken, without HELLO\r\n")
	case "COMMAND":
	case "MULTI":
		return errorReply("transactions are not supported; the connection is closed so that no part of this one runs")
	default:
		return nil
	}
	return errorReply("this form of " + name + " is not supported")
}

// closes tells whether the command is a connection's last.
func closes(name string) bool { return name == "QUIT" || name == "MULTI" }

func hasSubcommand(arguments [][]byte, name string) bool {
	return len(arguments) > 0 && strings.EqualFold(string(arguments[0]), name)
}

func bulk(value []byte) []byte { return fmt.Appendf(nil, "$%d\r\n%s\r\n", len(value), value) }

var oneLine = strings.NewReplacer("\r", " ", "\n", "; ")

func errorReply(reason string) []byte { return []byte("-ERR " + oneLine.Replace(reason) + "\r\n") }
