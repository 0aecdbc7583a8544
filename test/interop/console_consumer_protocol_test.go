//go:build interop

package interop

import "testing"

func TestConsoleConsumerInEitherProtocol(t *testing.T) {
	c := console{t, unique("console")}
	const consume = "console-consumer --topic NAME --group NAME --from-beginning --max-messages 1 --command-property group.protocol="
	c.run("one\ntwo\nthree\n", "console-producer --topic NAME")
	c.expect(consume+"classic", "one")
	c.expect(consume+"consumer", "two")
	c.contains("consumer-groups --list --type consumer --state", "NAME Consumer Empty")
	c.contains("consumer-groups --group NAME --describe", "NAME NAME 0 2 3 1 - - -")
	c.expect(consume+"classic", "three")
}
