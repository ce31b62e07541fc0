package closure

import (
	"maps"
	"slices"
)

// graph is the lineage that the scans so far add up to. Nothing in it recurses,
// because a chain may be as long as the bundle.
type graph struct {
	nodes map[string]*node
	root  *node
	cone  []*node // all that descends from the root
}

type node struct {
	id      string
	next    []*node
	reached bool // it is the root, or in the cone

	// Set by route.
	parent   *node
	pathSize int // the least bytes that its path takes in JSON
}

func newGraph() *graph {
	root := &node{id: RootNode, reached: true}
	return &graph{nodes: map[string]*node{RootNode: root}, root: root}
}

func (g *graph) node(id string) *node {
	n := g.nodes[id]
	if n == nil {
		n = &node{id: id}
		g.nodes[id] = n
	}
	return n
}

func (g *graph) inCone(id string) bool { return g.nodes[id] != nil && g.nodes[id].reached }

// extend adds a scan's edges. The cone only grows, so over all the scans each
// node is entered once.
func (g *graph) extend(scan Scan) {
	var pending []*node
	for _, o := range scan.Observations {
		for _, edge := range o.Edges {
			from, to := g.node(edge.From), g.node(edge.To)
			from.next = append(from.next, to)
			if from.reached {
				pending = append(pending, to)
			}
		}
	}
	for i := 0; i < len(pending); i++ {
		if n := pending[i]; !n.reached {
			n.reached = true
			g.cone = append(g.cone, n)
			pending = append(pending, n.next...)
		}
	}
}

func byID(a, b *node) int { return compareText(a.id, b.id) }

// successors returns each once, in ascending order.
func (n *node) successors() []*node {
	slices.SortFunc(n.next, byID)
	n.next = slices.Compact(n.next)
	return n.next
}

// edges returns those that leave the root or the cone, in ascending order.
func (g *graph) edges() []Edge {
	sources := append(slices.Clone(g.cone), g.root)
	slices.SortFunc(sources, byID)
	edges := make([]Edge, 0, len(g.cone))
	for _, from := range sources {
		for _, to := range from.successors() {
			edges = append(edges, Edge{From: from.id, To: to.id, Type: DerivedFrom})
		}
	}
	return edges
}

// route gives each node of the cone its shortest path from the root, and of
// equally short ones the smallest.
func (g *graph) route() {
	for queue := []*node{g.root}; len(queue) > 0; queue = queue[1:] {
		from := queue[0]
		for _, to := range from.successors() {
			if to.parent == nil {
				to.parent, to.pathSize = from, min(from.pathSize+len(to.id)+len(`,""`), MaxSize+1)
				queue = append(queue, to)
			}
		}
	}
}

func (n *node) path() []string {
	var path []string
	for ; n != nil; n = n.parent {
		path = append(path, n.id)
	}
	slices.Reverse(path)
	return path
}

// cycle returns the first that a depth-first search in ascending order meets,
// or nil.
func (g *graph) cycle() []string {
	const done = -1
	depth := make(map[*node]int, len(g.nodes)) // from 1 while on the path
	var path []*node
	// What is left to try at each depth, with the starting points at depth 0.
	untried := [][]*node{slices.SortedFunc(maps.Values(g.nodes), byID)}
	for top := 0; top > 0 || len(untried[0]) > 0; top = len(path) {
		if len(untried[top]) == 0 {
			depth[path[top-1]] = done
			path, untried = path[:top-1], untried[:top]
			continue
		}
		n := untried[top][0]
		untried[top] = untried[top][1:]
		if at := depth[n]; at == 0 {
			path, untried = append(path, n), append(untried, n.successors())
			depth[n] = len(path)
		} else if at != done {
			var ids []string
			for _, member := range path[at-1:] {
				ids = append(ids, member.id)
			}
			return append(ids, n.id)
		}
	}
	return nil
}
