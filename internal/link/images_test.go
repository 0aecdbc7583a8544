package link

import (
	"errors"
	"strings"
	"testing"

	"github.com/klamm-io/klamm/internal/controller"
	"github.com/klamm-io/klamm/internal/metadata"
)

func TestARecordOfALaterReleaseAsksForAnUpgrade(t *testing.T) {
	withLink(t, func(t *testing.T, f *fixture) {
		var got error
		f.opts.Fail = func(err error) { got = err }
		base := f.view.Load()
		f.advance(base, controller.Update{Index: base.index + 1, Records: []byte{99, 0, 0}})
		if !errors.Is(got, metadata.ErrNewerFormat) || strings.Contains(got.Error(), "bring back") {
			t.Errorf("got %v", got)
		}
	})
}
