package gateway

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"strconv"

	"mvee/cluster/client"
)

// Each word costs this much in a request, besides its bytes.
const wordOverhead = 4

// protocolError ends a connection, after the client has been told why.
type protocolError string

func (e protocolError) Error() string { return "Protocol error: " + string(e) }

var errTooLarge = protocolError(fmt.Sprintf("a command may have at most %d bytes", client.MaxRequestSize))

// readCommand reads an array of bulk strings, or a line of words. It checks each length before it allocates.
// A blank line gives no words.
func readCommand(reader *bufio.Reader) ([][]byte, error) {
	line, err := readLine(reader)
	if err != nil {
		return nil, err
	}
	if !bytes.HasPrefix(line, []byte("*")) {
		return bytes.Fields(bytes.Clone(line)), nil
	}
	count, err := parseLength(line, '*')
	if err != nil {
		return nil, err
	}
	room := client.MaxRequestSize - wordOverhead*count
	var words [][]byte
	for range count {
		word, err := readBulk(reader, room)
		if err != nil {
			return nil, err
		}
		words, room = append(words, word), room-len(word)
	}
	return words, nil
}

func readBulk(reader *bufio.Reader, room int) ([]byte, error) {
	line, err := readLine(reader)
	if err != nil {
		return nil, err
	}
	size, err := parseLength(line, '$')
	if err != nil {
		return nil, err
	}
	if size > room {
		return nil, errTooLarge
	}
	data := make([]byte, size+2)
	if _, err := io.ReadFull(reader, data); err != nil {
		return nil, err
	}
	word, terminated := bytes.CutSuffix(data, []byte("\r\n"))
	if !terminated {
		return nil, protocolError("a string is longer than its stated length")
	}
	return word, nil
}

func readLine(reader *bufio.Reader) ([]byte, error) {
	line, err := reader.ReadSlice('\n')
	if errors.Is(err, bufio.ErrBufferFull) {
		return nil, protocolError(fmt.Sprintf("a line may have at most %d bytes", reader.Size()))
	}
	return bytes.TrimRight(line, "\r\n"), err
}

func parseLength(line []byte, mark byte) (int, error) {
	digits, marked := bytes.CutPrefix(line, []byte{mark})
	length, err := strconv.ParseUint(string(digits), 10, 64)
	if !marked || err != nil {
		return 0, protocolError(fmt.Sprintf("expected '%c' and a length, found %.20q", mark, line))
	}
	if length > client.MaxRequestSize {
		return 0, errTooLarge
	}
	return int(length), nil
}
