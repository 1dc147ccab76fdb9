package process

import "net"

// FreePorts returns n different loopback ports that were free a moment ago.
func FreePorts(n int) ([]int, error) {
	ports := make([]int, n)
	for i := range ports {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			return nil, err
		}
		defer func() { _ = listener.Close() }() // Held to the end, so that no port comes twice.
		ports[i] = listener.Addr().(*net.TCPAddr).Port
	}
	return ports, nil
}
