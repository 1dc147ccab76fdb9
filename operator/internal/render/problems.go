package render

import "errors"

// Problems gives the message of each error that errors.Join has put into err, at any depth.
func Problems(err error) (messages []string) {
	if err == nil {
		return nil
	}
	if list, ok := err.(interface{ Problems() []string }); ok {
		return list.Problems()
	}
	joined, ok := err.(interface{ Unwrap() []error })
	// fmt.Errorf can wrap several errors too, but has words of its own around them.
	if !ok || errors.Join(joined.Unwrap()...).Error() != err.Error() {
		return []string{err.Error()}
	}
	for _, part := range joined.Unwrap() {
		messages = append(messages, Problems(part)...)
	}
	return messages
}
