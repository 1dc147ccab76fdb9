package store

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"fmt"
	"io"

	corev1 "k8s.io/api/core/v1"

	"github.com/stagger-operator/stagger/operator/internal/model/record"
)

const (
	// A record's key names its format. It is compressed only if it would not fit otherwise, so that
	// people can read it with kubectl.
	recordKey, v1Key, compressedSuffix = "v2.json", "v1.json", ".gz"
	// maxRecordBytes leaves room under the limit of 1 MiB for a ConfigMap.
	maxRecordBytes = 900 << 10
	// maxExpandedBytes keeps a damaged record from filling the memory.
	maxExpandedBytes = 64 << 20
)

func encodeRecord(into *corev1.ConfigMap, value any) error {
	data, err := json.Marshal(value)
	if err != nil {
		return err
	}
	if len(data) <= maxRecordBytes {
		into.Data = map[string]string{recordKey: string(data)}
		return nil
	}
	compressed := compress(data)
	if len(compressed) > maxRecordBytes || len(data) > maxExpandedBytes {
		return fmt.Errorf("it has %d bytes, or %d compressed, which is more than a ConfigMap can hold",
			len(data), len(compressed))
	}
	into.BinaryData = map[string][]byte{recordKey + compressedSuffix: compressed}
	return nil
}

// decodeRecord also refuses a record that its own Validate does.
func decodeRecord[T any](from *corev1.ConfigMap, fromV1 Migration[T]) (*T, error) {
	data, err := dataUnder(recordKey, from)
	read := record.Unchanged[T]
	if data == nil && err == nil {
		data, err = dataUnder(v1Key, from)
		read = fromV1
	}
	if err != nil {
		return nil, err
	}
	value, err := read(data)
	if checked, ok := any(value).(interface{ Validate() error }); ok && err == nil {
		err = checked.Validate()
	}
	if err != nil {
		return nil, err
	}
	return value, nil
}

// dataUnder gives nil if the ConfigMap has neither the key nor its compressed form.
func dataUnder(key string, from *corev1.ConfigMap) ([]byte, error) {
	if text, found := from.Data[key]; found {
		return []byte(text), nil
	}
	compressed, found := from.BinaryData[key+compressedSuffix]
	if !found {
		return nil, nil
	}
	reader, err := gzip.NewReader(bytes.NewReader(compressed))
	if err != nil {
		return nil, err
	}
	return io.ReadAll(io.LimitReader(reader, maxExpandedBytes))
}

func compress(data []byte) []byte {
	var compressed bytes.Buffer
	writer := gzip.NewWriter(&compressed)
	_, _ = writer.Write(data) // a buffer takes every write
	_ = writer.Close()
	return compressed.Bytes()
}

// Fits reports whether a record would take no more than a share of the room that it has. The rest
// is then left for what must always be saved, such as a halt.
func Fits(value any, share float64) bool {
	data, err := json.Marshal(value)
	room := int(share * maxRecordBytes)
	return err == nil &&
		(len(data) <= room || (len(data) <= int(share*maxExpandedBytes) && len(compress(data)) <= room))
}
