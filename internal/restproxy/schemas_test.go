package restproxy

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sr"
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/klamm-io/klamm/internal/auth/certtest"
	"github.com/klamm-io/klamm/internal/registry"
	"github.com/klamm-io/klamm/internal/service/servicetest"
	"github.com/klamm-io/klamm/klammtest"
)

// The data of {"id": 2^63-1} is written out by hand, and franz-go's sr registers and frames it.
func TestFranzGoAndTheProxyReadEachOther(t *testing.T) {
	g, schemas := startWithRegistry(t)
	client, err := sr.NewClient(sr.URLs(schemas.URL()))
	check(t, err)
	for format, c := range map[string]struct {
		schema sr.Schema
		index  []int
		data   []byte
		json   string
	}{
		"avro": {
			sr.Schema{Schema: `{"type":"record","name":"A","fields":[{"name":"id","type":"long"}]}`},
			nil, binary.AppendVarint(nil, math.MaxInt64), `{"id":9223372036854775807}`,
		},
		"protobuf": {
			sr.Schema{Type: sr.TypeProtobuf, Schema: `syntax = "proto3"; message A { int64 id = 1; }`},
			[]int{0}, protowire.AppendVarint(protowire.AppendTag(nil, 1, protowire.VarintType), math.MaxInt64), `{"id":"9223372036854775807"}`,
		},
		"jsonschema": {sr.Schema{Type: sr.TypeJSON, Schema: `{"type":"object"}`}, nil, []byte(`{"id":9223372036854775807}`), `{"id":9223372036854775807}`},
	} {
		registered, err := client.CreateSchema(t.Context(), format+"-value", c.schema)
		check(t, err)
		var wire sr.Serde
		wire.Register(registered.ID, []byte(nil), sr.Index(c.index...),
			sr.EncodeFn(func(v any) ([]byte, error) { return v.([]byte), nil }),
			sr.DecodeFn(func(data []byte, v any) error { *v.(*[]byte) = data; return nil }))
		g.Play(fmt.Sprintf(`POST:%s /topics/%[1]s {"value_schema":%q,"records":[{"value":{"id":9223372036854775807}}]} => 200 {"value_schema_id":%d}`, format, c.schema.Schema, registered.ID))
		g.kafka.AddConsumeTopics(format)
		fetches := g.kafka.PollFetches(t.Context())
		check(t, fetches.Err())
		var data []byte
		if check(t, wire.Decode(fetches.Records()[0].Value, &data)); !bytes.Equal(data, c.data) {
			t.Errorf("the proxy writes %s as %q", format, data)
		}
		g.kafka.PurgeTopicsFromConsuming(format)

		check(t, g.kafka.ProduceSync(t.Context(), &kgo.Record{Topic: format, Value: wire.MustEncode(c.data)}).FirstErr())
		g.Play(fmt.Sprintf(`POST /consumers/g {"name":"%s","format":"%[1]s"} => 200
			$I = /consumers/g/instances/%[1]s
			POST $I/assignments {"partitions":[{"topic":"%[1]s","partition":0}]} => 204
			POST $I/positions {"offsets":[{"topic":"%[1]s","partition":0,"offset":1}]} => 204
			READ $I/records => [{"value":%s}]`, format, c.json))
	}
}

func TestARegistryThatIsAwayLosesNoRecord(t *testing.T) {
	g, schemas := startWithRegistry(t)
	g.Play(`POST:avro /topics/t {"value_schema":"\"int\"","records":[{"value":7}]} => 200`)
	start(t, g.cluster, "schema.registry.url="+schemas.URL(), "auto.register.schemas=false").Play(`
		POST:avro /topics/t {"value_schema":"\"long\"","records":[{"value":7}]} => 42207 t-value`)

	// This stands where a registry is not, and later is.
	var away atomic.Bool
	away.Store(true)
	front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if away.Load() {
			panic(http.ErrAbortHandler)
		}
		target, _ := url.Parse(schemas.URL())
		httputil.NewSingleHostReverseProxy(target).ServeHTTP(w, r)
	}))
	defer front.Close()
	other := start(t, g.cluster, "schema.registry.url="+front.URL)
	other.Play(`POST:avro /topics/t {"value_schema_id":1,"records":[{"value":8}]} => 40801
		POST /consumers/g {"name":"i","format":"avro","auto.offset.reset":"earliest"} => 200
		POST ` + one + `/subscription {"topics":["t"]} => 204
		~GET ` + one + `/records => 40801 offset 0`)
	away.Store(false)
	other.Play(`READ ` + one + `/records => [{"value":7}]`)
}

func TestARefusedRequestLeavesNoSchemaBehind(t *testing.T) {
	g, schemas := startWithRegistry(t)
	const record = `"records":[{"key":1,"value":7}]`
	g.Play(`POST:avro /topics/t {"value_schema":"\"int\"","records":[{"value":7}]} => 200
		POST:avro /topics/bad%20name {"key_schema":"\"int\"","value_schema":"\"int\"",` + record + `} => 40002
		POST:avro /topics/t/partitions/7 {"key_schema":"\"int\"","value_schema":"\"long\"",` + record + `} => 40402
		POST $C/topics/t/records {"partition_id":7,"key":{"type":"AVRO","schema":"\"int\"","data":1}} => 40402
		POST:avro /topics/t {"key_schema":"\"int\"","value_schema":"\"string\"","records":[{"key":1,"value":"a"}]} => 42207 the value's schema`)
	client, err := sr.NewClient(sr.URLs(schemas.URL()))
	check(t, err)
	all, err := client.AllSchemas(t.Context())
	if check(t, err); len(all) != 1 {
		t.Errorf("the registry has %+v", all)
	}
}

func TestTheProxyAndTheRegistryBothTakeTLSAndTokens(t *testing.T) {
	t.Parallel()
	ca, cluster, tokens := certtest.NewCA(t, "ca"), klammtest.Start(t), filepath.Join(t.TempDir(), "tokens")
	check(t, os.WriteFile(tokens, []byte("ann: listed\n"), 0o600))
	secured := append(ca.Properties(ca.Issue("service")), "listeners=https://127.0.0.1:0", "authentication.tokens.file="+tokens)
	schemas := servicetest.Start(t, registry.Kind(), cluster.Addrs(), secured...).URL()
	secured = append(secured, "schema.registry.url="+schemas, "bearer.auth.token=listed")
	for _, setting := range ca.Properties(nil) {
		secured = append(secured, "schema.registry."+setting)
	}
	proxy := servicetest.Start(t, Kind(), cluster.Addrs(), secured...).URL()

	client := http.Client{Transport: &http.Transport{TLSClientConfig: ca.ClientConfig(nil)}}
	defer client.CloseIdleConnections()
	for _, c := range []struct{ method, url, body, want string }{
		{http.MethodPost, proxy + "/topics/t", `{"value_schema":"\"int\"","records":[{"value":7}]}`, `"offset":0`},
		{http.MethodGet, schemas + "/subjects", "", `["t-value"]`},
	} {
		for token, status := range map[string]int{"other": http.StatusUnauthorized, "listed": http.StatusOK} {
			req, err := http.NewRequestWithContext(t.Context(), c.method, c.url, strings.NewReader(c.body))
			check(t, err)
			req.Header = http.Header{"Authorization": {"Bearer " + token}, "Content-Type": {avroFormat.contentType()}}
			resp, err := client.Do(req)
			check(t, err)
			reply, err := io.ReadAll(resp.Body)
			check(t, errors.Join(err, resp.Body.Close()))
			if resp.TLS == nil || resp.StatusCode != status || strings.Contains(string(reply), c.want) != (status == http.StatusOK) {
				t.Errorf("%s with the token %s gives %d %s", c.url, token, resp.StatusCode, reply)
			}
		}
	}
}
