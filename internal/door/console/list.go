package console

import "iter"

// pageSize is the length of a list on one page.
const pageSize = 25

// firstPage returns a page of a list, and the key of its last item if more follow.
func firstPage[T any](all iter.Seq2[T, error], key func(T) string) (page []T, next string, _ error) {
	for item, err := range all {
		if err != nil {
			return nil, "", err
		}
		if len(page) == pageSize {
			return page, key(page[pageSize-1]), nil
		}
		page = append(page, item)
	}
	return page, "", nil
}
