package rows

import (
	"errors"
	"sync"
)

// MaxNames is the most names of interfaces that one process keeps flows with.
const MaxNames = 1<<16 - 1

var errTooManyNames = errors.New("there are too many names of interfaces")

// names gives each text in a cell a number, which means nothing outside this process.
var names = struct {
	sync.RWMutex
	numbers map[string]uint64
	texts   []string
}{numbers: map[string]uint64{}, texts: []string{""}}

// nameNumber is 0 for no text. It reports false if there is no room for a new one.
func nameNumber(text string) (uint64, bool) {
	if text == "" {
		return 0, true
	}
	names.Lock()
	defer names.Unlock()
	number, known := names.numbers[text]
	if !known && len(names.texts) <= MaxNames {
		number = uint64(len(names.texts))
		names.numbers[text], names.texts = number, append(names.texts, text)
	}
	return number, number != 0
}

func nameText(number uint64) string {
	if number == 0 {
		return ""
	}
	names.RLock()
	defer names.RUnlock()
	return names.texts[number]
}
