package client

import "testing"

func TestEachCallNeedsAQuorumOnAllOfItsReplies(t *testing.T) {
	vote := func(replies ...string) (encoded [][]byte) {
		for _, reply := range replies {
			if encoded = append(encoded, nil); reply != "declined" {
				encoded[len(encoded)-1] = []byte(reply)
			}
		}
		return encoded
	}
	callOf := func(requests int) *call { return &call{requests: make([][]byte, requests)} }
	agreed, torn, declined := callOf(1), callOf(2), callOf(1)
	var votes [][][]byte
	for index, next := range [][][]byte{
		vote("a", "old", "old", "declined"), vote("lie"), vote("a", "old", "new", "declined"),
		vote("a", "old", "new", "declined"), vote("a", "new", "new", "declined"), vote("a", "old", "new", "declined"),
	} {
		votes = append(votes, next)
		if tally([]*call{agreed, torn, declined}, votes, 4) || (agreed.results != nil) != (index >= 4) {
			t.Fatalf("after %d votes: %+v", index+1, agreed.results)
		}
	}
	if string(agreed.results[0].Reply) != "a" || torn.results != nil || declined.results != nil {
		t.Error(agreed.results, torn.results, declined.results)
	}
}
