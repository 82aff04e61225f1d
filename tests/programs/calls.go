// Calls with Go's registers, with several results, and with a stack that has to grow.
package main

//go:noinline
func sum(a, b, c int) int { return a + b + c }

//go:noinline
func split(text string, at int8) (int, bool) { return len(text) - int(at), true }

//go:noinline
func deep(n int) int {
	var pad [8192]byte
	pad[1] = byte(n)
	if n > 0 {
		return peek(pad[:]) + deep(n-1)
	}
	return 0
}

//go:noinline
func peek(b []byte) int { return int(b[1]) }

func main() {
	done := make(chan int)
	for i := 0; i < 4; i++ {
		go func() { done <- deep(5) }()
	}
	rest, _ := split("abcde", 9)
	println(sum(11, 22, 33), rest, <-done+<-done+<-done+<-done)
}
