package client

import "encoding/binary"

// Words makes a request for the key-value service from a Redis command, as in Words("SET", "colour", "blue").
// The reply is in the Redis protocol.
func Words[Word string | []byte](words ...Word) (request []byte) {
	for _, word := range words {
		request = binary.LittleEndian.AppendUint32(request, uint32(len(word)))
		request = append(request, word...)
	}
	return request
}
