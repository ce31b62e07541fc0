package sandbox

import "github.com/tetratelabs/wazero/experimental"

// A memory backs one instance after another, since allocating would cost more
// than the rest of a plan. Beyond its length, the buffer is always zero.
type memory struct {
	buffer []byte
	limit  int64
}

func (m *memory) Allocate(_, _ uint64) experimental.LinearMemory { return m }

// Reallocate ends a plan that passes the limit. If the guest saw the failure
// instead, its results would depend on the limit.
func (m *memory) Reallocate(size uint64) []byte {
	if size > uint64(m.limit) {
		panic(halt{over(ErrMemory, m.limit, "bytes")})
	}
	if size > uint64(cap(m.buffer)) {
		m.buffer = append(make([]byte, 0, min(2*size, uint64(m.limit))), m.buffer...)
	}
	m.buffer = m.buffer[:size]
	return m.buffer[:size:size]
}

// Free leaves the work to wipe: wazero does not call it if instantiation fails.
func (m *memory) Free() {}

func (m *memory) wipe() {
	clear(m.buffer)
	m.buffer = m.buffer[:0]
}
