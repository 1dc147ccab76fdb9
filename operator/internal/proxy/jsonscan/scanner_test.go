package jsonscan

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"reflect"
	"strings"
	"testing"
	"unicode/utf8"
)

// members reads an object with the scanner, and also returns what Tee copied of it.
func members(data []byte, size int) (map[string]json.RawMessage, []byte, error) {
	found := map[string]json.RawMessage{}
	s := New(bytes.NewReader(data), size)
	err := s.Object(func(key string) (err error) {
		found[key], err = s.Raw(len(data))
		return err
	})
	var copied bytes.Buffer
	s = New(bytes.NewReader(data), size)
	err = errors.Join(err, s.Tee(&copied, s.Skip))
	return found, copied.Bytes(), err
}

func FuzzScannerAgreesWithEncodingJSON(f *testing.F) {
	for _, seed := range []string{
		`{}`, ` { "a" : [ 1 , {"b": "}"} ] , "c": null }`, `{"q\"\\":"\\","n":-1e3,"\u0041":true}`, `{"a":}`, `{"a`,
	} {
		f.Add([]byte(seed), uint8(0))
		f.Add([]byte(seed), uint8(200))
	}
	f.Fuzz(func(t *testing.T, data []byte, size uint8) {
		got, copied, err := members(data, int(size)+1)
		var want map[string]json.RawMessage
		if len(data) > maxString || !utf8.Valid(data) || json.Unmarshal(data, &want) != nil || want == nil {
			return // Of other input, the test asks only that the scanner ends without a panic.
		}
		data = bytes.TrimSpace(data)
		if err != nil || !reflect.DeepEqual(got, want) || !bytes.Equal(copied, data) {
			t.Fatalf("got %s, the copy %s and the error %v, want %s", got, copied, err, want)
		}
		for end := range data {
			if _, _, err := members(data[:end], int(size)+1); !errors.Is(err, io.ErrUnexpectedEOF) {
				t.Fatalf("%s gave the error %v", data[:end], err)
			}
		}
	})
}

func TestALongKeyIsNoError(t *testing.T) {
	got, _, err := members([]byte(`{"`+strings.Repeat(`\"`, 5000)+`": 1, "next": 2}`), 64)
	if err != nil || string(got[""]) != "1" || string(got["next"]) != "2" {
		t.Errorf("got %s and the error %v", got, err)
	}
}

func TestRawHasALimit(t *testing.T) {
	if _, err := New(strings.NewReader(`[1, 2, 3]`), 2).Raw(8); !errors.Is(err, ErrTooLarge) {
		t.Errorf("got the error %v", err)
	}
}
