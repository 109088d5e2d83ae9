package format_test

import "strings"

// grpcFile is a valid service config, with its policy on line 2, after replacing pairs of old and new text.
func grpcFile(replacements ...string) string {
	return strings.NewReplacer(replacements...).Replace(`{"methodConfig": [{"name": [{"service": "shop.Orders", "method": "GetOrder"}], "timeout": "10s",
"retryPolicy": {"maxAttempts": 4, "initialBackoff": "0.1s", "maxBackoff": "1s", "backoffMultiplier": 2, "retryableStatusCodes": ["UNAVAILABLE"]}}],
"retryThrottling": {"maxTokens": 10, "tokenRatio": 0.1}}`)
}

const (
	grpcOnce   = "1: attempts=1 timeout=10s budget=off"
	grpcWaits  = "base=120ms cap=1.2s jitter=33.3% "
	grpcGuards = " within=10s budget=10% budget.reserve=4 budget.kind=plain"
)

var grpcUsual = []string{"4: " + grpcWaits + "attempts=4" + grpcGuards}

var grpcCases = []readerCase{
	{name: "grpc valid", text: grpcFile(), policies: grpcUsual},
	{name: "grpc keys in any case", text: grpcFile("maxAttempts", "MaxAttempts", `"UNAVAILABLE"`, "14"), policies: grpcUsual, findings: []string{"2 ignored"}, mentions: "grpc-js"},
	{name: "grpc in DNS", text: `[{"serviceConfig": ` + grpcFile() + "}]", policies: grpcUsual},
	{name: "grpc snake case", text: grpcFile("maxAttempts", "max_attempts"), policies: grpcUsual, findings: []string{"2 ignored"}},
	{name: "grpc lower-case code", text: grpcFile("UNAVAILABLE", "unavailable"), policies: grpcUsual, findings: []string{"2 rejected"}, mentions: "grpc-go"},
	{name: "grpc quoted number", text: grpcFile(": 4", `: "4"`), policies: grpcUsual, findings: []string{"2 rejected"}, mentions: "quotes"},
	{name: "grpc milliseconds", text: grpcFile("0.1s", "100ms"), policies: grpcUsual, findings: []string{"2 rejected"}, mentions: "in seconds"},
	{name: "grpc misspelt code", text: grpcFile(`"UNAVAILABLE"`, `"UNAVAILABLE", "CANCELED"`), policies: grpcUsual, findings: []string{"2 rejected"}, mentions: `"CANCELLED"`},
	{name: "grpc placeholder", text: grpcFile("UNAVAILABLE", "{{ .Values.code }}"), policies: grpcUsual, findings: []string{"2 unread"}},
	{name: "grpc clamped", text: grpcFile(": 4", ": 9"), policies: []string{"5: " + grpcWaits + "attempts=5" + grpcGuards}, findings: []string{"2 clamped"}},
	{name: "grpc one attempt", text: grpcFile(": 4", ": 1"), policies: []string{grpcOnce}, findings: []string{"2 rejected"}},
	{name: "grpc fraction", text: grpcFile(": 4", ": 2.5"), policies: []string{"-: attempts=1 timeout=10s budget=off"}, findings: []string{"2 rejected"}, mentions: `"2.5"`},
	{name: "grpc no codes", text: grpcFile(`"UNAVAILABLE"`, ""), policies: []string{grpcOnce}, findings: []string{"2 rejected"}},
	{
		name: "grpc no maxAttempts", text: grpcFile(`"maxAttempts": 4,`, ""),
		policies: []string{"-: base=100ms cap=1s attempts=unlimited" + grpcGuards}, findings: []string{"2 rejected"}, mentions: "generated Go clients",
	},
	{
		name: "grpc no throttle", text: grpcFile("retryThrottling", "other"),
		policies: []string{"4: " + grpcWaits + "attempts=4 within=10s budget=off"}, findings: []string{"2 no-limit"}, mentions: "retryThrottling",
	},
	{name: "grpc read retried after a deadline", text: grpcFile("UNAVAILABLE", "DEADLINE_EXCEEDED"), policies: grpcUsual},
	{name: "grpc write retried after a deadline", text: grpcFile("UNAVAILABLE", "DEADLINE_EXCEEDED", "Get", "Create"), policies: grpcUsual, findings: []string{"2 non-idempotent"}},
	{
		name: "grpc waits past the timeout", text: grpcFile(`"0.1s"`, `"6s"`, `"1s"`, `"6s"`),
		policies: []string{"4: base=7.2s cap=7.2s jitter=33.3% attempts=4" + grpcGuards}, findings: []string{"2 cannot-fit"}, mentions: "only 2 of the 4",
	},
	{
		name: "grpc hedging", text: `{"methodConfig": [{"name": [{}], "hedgingPolicy": {"maxAttempts": 7, "hedgingDelay": "0.5s"}}]}`,
		policies: []string{"5: curve=none attempts=5 hedge=500ms hedge.budget=100% budget=off"}, findings: []string{"1 clamped", "1 no-limit", "1 non-idempotent"}, mentions: "would flatter it",
	},
	{
		name:     "grpc throttling does not limit hedges",
		text:     `{"methodConfig": [{"name": [{"service": "a", "method": "Get"}], "hedgingPolicy": {"maxAttempts": 2}}], "retryThrottling": {"maxTokens": 10, "tokenRatio": 0.1}}`,
		policies: []string{"2: curve=none attempts=2 hedge=1ns hedge.budget=100% budget=10% budget.reserve=4 budget.kind=plain"}, findings: []string{"1 no-limit"}, mentions: "sent at once",
	},
	{name: "grpc name twice", text: `{"methodConfig": [{"name": [{"service": "a"}]},` + "\n" + `{"name": [{"service": "a"}]}, {}]}`, policies: []string{once, once, once}, findings: []string{"2 rejected", "2 ignored"}},
	{name: "grpc trailing comma", text: grpcFile(`"UNAVAILABLE"`, `"UNAVAILABLE",`), policies: grpcUsual, findings: []string{"2 rejected"}, mentions: "not valid JSON"},
	{name: "grpc comment", text: "// why\n" + grpcFile(), findings: []string{"1 rejected"}, mentions: "not valid JSON"},
	{name: "grpc count with a point", text: grpcFile(": 4", ": 4.0"), policies: grpcUsual, findings: []string{"2 rejected"}},
	{name: "grpc name as a string", text: grpcFile(`{"service": "shop.Orders", "method": "GetOrder"}`, `"a.B"`), policies: grpcUsual, findings: []string{"1 rejected"}},
	{
		name: "grpc zero timeout", text: grpcFile("10s", "0s"), findings: []string{"1 rejected"}, mentions: "fails every call",
		policies: []string{"4: " + grpcWaits + "attempts=4 budget=10% budget.reserve=4 budget.kind=plain"},
	},
}
