package route

// What tells an id from a word. Ids that pass for words, such as users' names, are found by their number: see [Table].
const (
	// Words such as v2, oauth2, sha256 and v1beta1 have fewer digits than this, in fewer runs.
	idDigits    = 4
	idDigitRuns = 3
	// tokenLength is the length of the shortest common keys, and is longer than nearly any English word.
	tokenLength = 16
	// longestWord has room for a gRPC service with its package.
	longestWord = 80
)

// IsID reports whether one segment of a path is a number, an address, a date, a UUID or the like.
func IsID(segment string) bool { return shapeOf(segment).isID() }

// IsToken reports whether one segment of a path is a long run of letters and digits, which may be a key.
// So may the name of a gRPC service or method be, which the caller has to rule out.
func IsToken(segment string) bool { return shapeOf(segment).isToken() }

// class is a set of kinds of byte.
type class uint8

const (
	digit class = 1 << iota
	lower
	upper
	dash // or underscore
	dot
	address  // in an e-mail address, or in escaped text
	template // in a router's {name}, <name> or :name
	other
)

var classOf = func() (classes [256]class) {
	for i := range classes {
		classes[i] = other
	}
	for kind, members := range map[class]string{
		digit: "0123456789", lower: "abcdefghijklmnopqrstuvwxyz", upper: "ABCDEFGHIJKLMNOPQRSTUVWXYZ",
		dash: "-_", dot: ".", address: "@%", template: "{<:",
	} {
		for _, b := range []byte(members) {
			classes[b] = kind
		}
	}
	return classes
}()

// shape is what one pass over a segment finds.
type shape struct {
	length, digits, digitRuns int
	classes                   class
}

// shapeOf reads text up to its first slash.
func shapeOf(text string) shape {
	var s shape
	var previous class
	for ; s.length < len(text) && text[s.length] != '/'; s.length++ {
		kind := classOf[text[s.length]]
		s.classes |= kind
		s.digits += int(kind & digit)
		s.digitRuns += int(kind &^ previous & digit)
		previous = kind
	}
	return s
}

func (s shape) has(kinds class) bool { return s.classes&kinds != 0 }

func (s shape) isID() bool {
	isNumber := s.has(digit) && !s.has(^(digit | dash))
	return isNumber || s.digits >= idDigits || s.digitRuns >= idDigitRuns || s.has(address) || s.length > longestWord
}

func (s shape) isToken() bool {
	isPhrase := s.has(dash|dot) && !s.has(upper) // such as oauth2-authorize
	return s.length >= tokenLength && s.has(digit) && !s.has(template) && !isPhrase
}

// readsAsWords reports whether a segment is written as programmers write routes: plain words, which may be joined by
// marks or capitals. It is the last check before a log, for a token that has no digit, and for users' own text.
func readsAsWords(segment string) bool {
	capitals, run := 0, 0
	for _, b := range []byte(segment) {
		switch classOf[b] {
		case lower, digit:
			run++
		case upper:
			capitals++
			run = 1
		case dash, dot:
			run = 0
		default:
			return false
		}
		if run >= tokenLength {
			return false
		}
	}
	// Half of a random token's letters are capitals, and a quarter at most of those in ListOpenOrders.
	return capitals <= 1+len(segment)/4
}
