package store

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"fmt"
	"io"

	corev1 "k8s.io/api/core/v1"
)

const (
	// A record's key names its format. It is compressed only if it would not fit otherwise, so that
	// people can read it with kubectl.
	recordKey, compressedKey = "v1.json", "v1.json.gz"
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
		return fmt.Errorf("it has %d bytes, or %d compressed, which is more than a ConfigMap can hold", len(data), len(compressed))
	}
	into.BinaryData = map[string][]byte{compressedKey: compressed}
	return nil
}

func decodeRecord(from *corev1.ConfigMap, value any) error {
	compressed, found := from.BinaryData[compressedKey]
	if !found {
		return json.Unmarshal([]byte(from.Data[recordKey]), value)
	}
	reader, err := gzip.NewReader(bytes.NewReader(compressed))
	if err != nil {
		return err
	}
	return json.NewDecoder(io.LimitReader(reader, maxExpandedBytes)).Decode(value)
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
	return err == nil && (len(data) <= room || (len(data) <= int(share*maxExpandedBytes) && len(compress(data)) <= room))
}
