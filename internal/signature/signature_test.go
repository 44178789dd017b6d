package signature

import "testing"

// Running pods and browsers hold tokens, so an upgrade must derive the same ones. This is case 2 of RFC 4231.
func TestTokensStayTheSame(t *testing.T) {
	const want = "5bdcc146bf60754e6a042426089575c75a003f089d2739839dec58b964ec3843"
	if got := Of("Jefe", "what do ya want for nothing?"); !Equal(got, want) || Equal(got[:32], want) {
		t.Errorf("got %s", got)
	}
}
