package ports

import (
	"fmt"
	"path/filepath"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/types"
)

func open(t *testing.T, path string) *Book {
	t.Helper()
	book, err := Open(path)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = book.Sweep(time.Now().Add(time.Hour), nil) })
	return book
}

func port(t *testing.T, book *Book, owner types.UID, name string) int32 {
	t.Helper()
	port, err := book.Port(owner, name)
	if err != nil {
		t.Fatal(err)
	}
	return port
}

// By chance alone, 400 draws from the range would all but surely collide.
func TestTwoHomesNeverGiveOutOnePort(t *testing.T) {
	books := []*Book{open(t, filepath.Join(t.TempDir(), "a")), open(t, filepath.Join(t.TempDir(), "b"))}
	given := map[int32]bool{}
	for i := range 400 {
		next := port(t, books[i%2], types.UID(fmt.Sprint(i/10)), fmt.Sprint(i))
		if given[next] {
			t.Fatalf("port %d was given out twice", next)
		}
		given[next] = true
	}
}

func TestAPortLastsUntilItsOwnerIsDone(t *testing.T) {
	path := filepath.Join(t.TempDir(), "ports.json")
	before := open(t, path)
	live := port(t, before, "live", "a")
	port(t, before, "done", "a")

	after := open(t, path)
	fresh := port(t, after, "fresh", "a")
	if err := after.Sweep(time.Now().Add(-time.Minute), map[types.UID]bool{"live": true}); err != nil {
		t.Fatal(err)
	}
	if port(t, after, "live", "a") != live || port(t, after, "fresh", "a") != fresh || after.byOwner["done"] != nil {
		t.Errorf("the book holds %v, want live %d and fresh %d alone", after.byOwner, live, fresh)
	}
}
