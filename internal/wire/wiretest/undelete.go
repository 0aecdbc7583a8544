package wiretest

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/undelete"
)

// AskAboutDeleted sends a request about the deleted topics that are kept.
func (c *Conn) AskAboutDeleted(asked undelete.Request) undelete.Reply {
	c.tb.Helper()
	req := &kmsg.DeleteTopicsRequest{Version: 6, TimeoutMillis: 30_000}
	undelete.Put(&req.UnknownTags, asked)
	reply, found, err := undelete.Get[undelete.Reply](&c.Do(req).(*kmsg.DeleteTopicsResponse).UnknownTags)
	if !found || err != nil {
		c.tb.Fatalf("%+v has no answer: %v", asked, err)
	}
	return reply
}

// Deleted lists the deleted topics that are kept.
func (c *Conn) Deleted() []undelete.Topic {
	c.tb.Helper()
	return c.AskAboutDeleted(undelete.Request{Action: undelete.List}).Topics
}

// Undelete brings back, under a name, the kept topic that was deleted first.
func (c *Conn) Undelete(name string) {
	c.tb.Helper()
	kept := c.Deleted()
	if len(kept) == 0 {
		c.tb.Fatal("no deleted topic is kept")
	}
	if reply := c.AskAboutDeleted(undelete.Request{Action: undelete.Undelete, ID: kept[0].ID, Name: name}); reply.ErrorCode != 0 {
		c.tb.Fatalf("cannot undelete %s: %s", kept[0].Name, *reply.ErrorMessage)
	}
}
