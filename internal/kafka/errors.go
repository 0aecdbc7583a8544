package kafka

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
)

// maxMessageBytes keeps a message that quotes a client's text within the
// protocol's 16-bit string length.
const maxMessageBytes = 4096

// codedError is one of Kafka's errors with a message of our own.
type codedError struct {
	code    *kerr.Error
	message string
}

func (e *codedError) Error() string { return e.message }
func (e *codedError) Unwrap() error { return e.code }

// Errorf returns an error that reaches a client as code with the given
// message. errors.Is matches it against code.
func Errorf(code *kerr.Error, format string, args ...any) error {
	return &codedError{code: code, message: fmt.Sprintf(format, args...)}
}

// Code returns the protocol's error code for err, and 0 for nil.
func Code(err error) int16 {
	if err == nil {
		return 0
	}
	if coded, ok := errors.AsType[*kerr.Error](err); ok {
		return coded.Code
	}
	if errors.Is(err, context.DeadlineExceeded) || errors.Is(err, context.Canceled) {
		return kerr.RequestTimedOut.Code
	}
	return kerr.UnknownServerError.Code
}

// Message returns the text for a reply's error message field, and nil for nil.
func Message(err error) *string {
	if err == nil {
		return nil
	}
	text := err.Error()
	if len(text) > maxMessageBytes {
		text = strings.ToValidUTF8(text[:maxMessageBytes], "") + "…"
	}
	return &text
}
