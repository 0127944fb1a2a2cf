// Package rules compiles a rules file to the form that services/firewall/rules.h describes.
package rules

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"mvee/cluster/client"
)

const (
	// MaxRules matches the service.
	MaxRules        = 4096
	maxFileBytes    = 4 << 20
	maxCompiledSize = client.MaxRequestSize - 2
	maxErrors       = 20
)

// Set is the rules of one file.
type Set struct {
	Count    int
	Compiled []byte
}

// Read compiles a file.
func Read(path string) (Set, error) {
	file, err := os.Open(path)
	if err != nil {
		return Set{}, err
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(transform.NewReader(file, unicode.BOMOverride(transform.Nop)), maxFileBytes+1))
	if err != nil {
		return Set{}, err
	}
	if len(text) > maxFileBytes {
		return Set{}, fmt.Errorf("%s: a rules file has at most %d MiB", path, maxFileBytes>>20)
	}
	set, err := Compile(path, string(text))
	if err == nil && set.Count == 0 {
		err = fmt.Errorf(`%s has no rules; to drop every packet, write "drop"`, path)
	}
	return set, err
}

// Whatever an editor shows as the end of a line must end a comment, or the next rule would be lost in it.
var lineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n", "\u0085", "\n", "\u2028", "\n", "\u2029", "\n")

// Compile reports each bad line as NAME:LINE.
func Compile(name, text string) (Set, error) {
	var set Set
	var problems []error
	number := 0
	for line := range strings.Lines(lineEnds.Replace(text)) {
		number++
		complain := func(err error) error { return fmt.Errorf("%s:%d: %w", name, number, err) }
		rules, err := parseLine(line)
		if err != nil {
			if problems = append(problems, complain(err)); len(problems) == maxErrors {
				break
			}
			continue
		}
		for _, rule := range rules {
			set.Count, set.Compiled = set.Count+1, rule.appendTo(set.Compiled)
		}
		if set.Count > MaxRules {
			return Set{}, complain(fmt.Errorf("there are more than %d rules; one rule can list many addresses", MaxRules))
		}
		if len(set.Compiled) > maxCompiledSize {
			return Set{}, complain(errors.New("the rules take more than 1 MiB, which is about 30,000 addresses and ports"))
		}
	}
	if len(problems) > 0 {
		return Set{}, errors.Join(problems...)
	}
	return set, nil
}

const (
	passes = 1 << iota
	established
)

type rule struct {
	flags                      byte
	protocols                  ranges
	sources, sourcePorts       ranges
	destinations, portsOrTypes ranges
}

func (r rule) appendTo(compiled []byte) []byte {
	compiled = append(compiled, r.flags)
	for _, field := range []ranges{r.protocols, r.sources, r.sourcePorts, r.destinations, r.portsOrTypes} {
		merged := field.merged()
		compiled = binary.LittleEndian.AppendUint32(compiled, uint32(len(merged)*2*len(value{})))
		for _, span := range merged {
			compiled = append(append(compiled, span.first[:]...), span.last[:]...)
		}
	}
	return compiled
}
