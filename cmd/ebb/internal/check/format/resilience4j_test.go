package format_test

// springFileWith has configs.default on line 2 and an instance on line 3. A
// breaker and a list of exceptions keep the findings to those about waits.
func springFileWith(config, instance string) string {
	return "resilience4j:\n  retry.configs.default: {retryExceptions: [java.io.IOException], " + config +
		"}\n  retry.instances.a: {" + instance + "}\n  circuitbreaker.instances.a: {}\n"
}

func threeAttempts(waits string) []string { return []string{"3: " + waits + " attempts=3 budget=off"} }

const (
	growing  = "waitDuration: 1s, enableExponentialBackoff: true, "
	jittered = "enableRandomizedWait: true, "
)

var resilience4jCases = []readerCase{
	{name: "spring defaults", text: springFileWith("", ""), policies: threeAttempts("curve=constant base=500ms jitter=none"), findings: []string{"3 no-jitter"}, mentions: "circuitbreaker"},
	{
		name: "spring alone", text: "resilience4j.retry.instances.a.wait-duration: 250",
		policies: threeAttempts("curve=constant base=250ms jitter=none"), findings: []string{"1 no-jitter", "1 no-limit", "1 non-idempotent"}, mentions: "`enable-randomized-wait: true`",
	},
	{name: "spring default multiplier", text: springFileWith("", growing+jittered), policies: threeAttempts("base=1.5s factor=1.5 cap=off jitter=66.7%")},
	{
		name: "spring every setting", text: springFileWith("", growing+jittered+"exponentialBackoffMultiplier: 3, randomizedWaitFactor: 0.25, exponentialMaxWaitDuration: PT5S"),
		policies: threeAttempts("base=1.25s factor=3 cap=5s jitter=40%"),
	},
	{
		name: "spring curve without its own wait", text: springFileWith("waitDuration: 1s", jittered),
		policies: threeAttempts("curve=constant base=1s jitter=none"), findings: []string{"3 ignored", "3 no-jitter"}, mentions: "no `waitDuration` of its own",
	},
	{
		name: "spring cap without a multiplier", text: springFileWith("", growing+"exponentialMaxWaitDuration: 2s"),
		policies: threeAttempts("base=1s factor=1.5 cap=off jitter=none"), findings: []string{"3 ignored", "3 no-jitter"},
	},
	{
		name: "spring cap without a random factor", text: springFileWith("", growing+jittered+"exponentialBackoffMultiplier: 2, exponentialMaxWaitDuration: 2s"),
		policies: threeAttempts("base=1.5s cap=off jitter=66.7%"), findings: []string{"3 ignored"},
	},
	{
		name: "spring random factor without a multiplier", text: springFileWith("", growing+jittered+"randomizedWaitFactor: 0.1"),
		policies: threeAttempts("base=1.5s factor=1.5 cap=off jitter=66.7%"), findings: []string{"3 ignored"},
	},
	{name: "spring parent's curve", text: springFileWith("waitDuration: 1s, randomizedWaitFactor: 0.25, "+jittered, ""), policies: threeAttempts("curve=constant base=1.25s jitter=40%")},
	{name: "spring parent's flags", text: springFileWith(jittered, "waitDuration: 2s"), policies: threeAttempts("curve=constant base=3s jitter=66.7%")},
	{
		name: "spring random factor is not inherited", text: springFileWith("waitDuration: 1s, randomizedWaitFactor: 0.25, "+jittered, "waitDuration: 2s"),
		policies: threeAttempts("curve=constant base=3s jitter=66.7%"), findings: []string{"3 ignored"},
	},
	{name: "spring 1.x key", text: springFileWith("", "maxRetryAttempts: 1"), policies: []string{once}, findings: []string{"3 ignored"}, mentions: "leaves 3 attempts"},
	{name: "spring misspelt key", text: springFileWith("maxAttempts: 1", "max-atempts: 9"), policies: []string{once}, findings: []string{"3 ignored"}, mentions: "`max-attempts`"},
	{name: "spring misplaced key", text: "resilience4j.retry.maxAttempts: 5", findings: []string{"1 ignored"}},
	{name: "spring unknown parent", text: springFileWith("", "maxAttempts: 1, baseConfig: other"), policies: []string{"3: curve=constant base=500ms jitter=none attempts=3 budget=off", once}, findings: []string{"2 no-jitter", "2 no-limit", "3 rejected"}},
	{name: "spring circle", text: springFileWith("baseConfig: default", "maxAttempts: 1"), policies: []string{once}, findings: []string{"2 rejected"}},
	{name: "spring placeholder", text: springFileWith("", "maxAttempts: '${A:${B:1}}'"), policies: []string{once}},
	{
		name: "spring placeholder with no default", text: springFileWith("maxAttempts: 1", "maxAttempts: '${A}'"),
		policies: []string{"-: attempts=1 budget=off"}, findings: []string{"3 unread"},
	},
	{
		name: "spring profile", text: springFileWith("maxAttempts: 1, waitDuration: 1s, "+jittered, "") + "---\nspring.config.activate.on-profile: prod\nresilience4j.retry.configs.default.max-attempts: 3",
		policies: append([]string{once}, threeAttempts("curve=constant base=1.5s jitter=66.7%")...),
	},
}
