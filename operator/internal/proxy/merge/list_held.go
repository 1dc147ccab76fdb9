package merge

import "net/http"

// maxHeld is how much of a list is held back. Most lists are smaller, so any failure becomes their status.
const maxHeld = 256 << 10

// heldResponse sends nothing, not even the status, until it has more than maxHeld or is released.
type heldResponse struct {
	w http.ResponseWriter
	// header is that of the first part's answer.
	header http.Header
	// beforeRelease, if set, can still turn the answer into an error.
	beforeRelease func() error

	held     [][]byte
	size     int
	released bool
}

func (h *heldResponse) Write(p []byte) (int, error) {
	if !h.released && h.size+len(p) <= maxHeld {
		h.held, h.size = append(h.held, append([]byte(nil), p...)), h.size+len(p)
		return len(p), nil
	}
	if err := h.release(); err != nil {
		return 0, err
	}
	return h.w.Write(p)
}

func (h *heldResponse) release() error {
	if h.released {
		return nil
	}
	if h.beforeRelease != nil {
		if err := h.beforeRelease(); err != nil {
			return err
		}
	}
	h.released = true
	copyHeader(h.w.Header(), h.header)
	for _, chunk := range h.held {
		if _, err := h.w.Write(chunk); err != nil {
			return err
		}
	}
	h.held = nil
	return nil
}
