package console

import "iter"

// pageSize is the length of a list on one page.
const pageSize = 25

// firstPage returns a page of a list, and the key of its last item if more follow.
func firstPage[T any](all iter.Seq2[T, error], key func(T) string) (page []T, next string, _ error) {
	page, more, err := upTo(pageSize, all)
	if more {
		next = key(page[pageSize-1])
	}
	return page, next, err
}

// upTo returns the first n items of a list, and whether it has more.
func upTo[T any](n int, list iter.Seq2[T, error]) (items []T, more bool, _ error) {
	for item, err := range list {
		if err != nil || len(items) == n {
			return items, err == nil, err
		}
		items = append(items, item)
	}
	return items, false, nil
}
