package compat

import (
	"encoding/binary"
	"encoding/json"
	"fmt"
	"os"
	"regexp"
	"strings"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/proviso-gate/proviso/internal/core/purity"
	"github.com/proviso-gate/proviso/internal/core/wasm"
	"github.com/proviso-gate/proviso/internal/core/wasm/wasmtest"
	"github.com/proviso-gate/proviso/internal/driver/keys"
)

// certify signs as `executor certify` and `executor vet` do, but on the story's day.
func certify(ts *testscript.TestScript, _ bool, _ []string) {
	key := must(keys.LoadOrCreate(ts.MkAbs("../certifier.pem")))
	set(ts, "CERTIFIER", purity.PublicKeyOf(key).String())
	ts.Check(os.WriteFile(ts.MkAbs("sampler.wasm"), sampler(), 0o600))
	for _, file := range []string{"payroll.wasm", "sampler.wasm", "native.exe"} {
		name, isModule := strings.CutSuffix(file, ".wasm")
		// `verify` reads the real clock for an attestation, and its certificates.
		terms, content := purity.Terms{Name: name, Issued: began, Expires: began.AddDate(900, 0, 0)}, []byte(ts.ReadFile(file))
		sealed, err := purity.Vet(content, purity.Source{Rules: 1, SHA256: strings.Repeat("0", 64), Toolchain: "go1.26.8", Platform: "linux/amd64"}, terms, key)
		if isModule {
			sealed, err = purity.Certify(content, terms, key)
		}
		ts.Check(err)
		ts.Check(os.WriteFile(ts.MkAbs(file+purity.CertificateSuffix), sealed, 0o600))
	}
}

// nameRuntime signs an attestation again with the runtime's version, which a
// gateway reads from its build and a test's binary lacks.
func nameRuntime(ts *testscript.TestScript, _ bool, args []string) {
	var envelope struct{ Payload []byte }
	var statement purity.Statement[purity.Attestation]
	ts.Check(json.Unmarshal([]byte(ts.ReadFile(args[0])), &envelope))
	ts.Check(json.Unmarshal(envelope.Payload, &statement))
	statement.Predicate.Host.Runtime.Version = regexp.MustCompile(`/wazero (\S+)`).FindStringSubmatch(ts.ReadFile(ts.Getenv("ROOT") + "/go.mod"))[1]
	sealed := must(purity.Attest(statement.Predicate, must(keys.Load(ts.MkAbs("state/keys/environment.pem")))))
	ts.Check(os.WriteFile(ts.MkAbs(args[0]), sealed, 0o600))
}

// sampler is a module that uses the whole ABI. Its first step asks for one of each
// directive, and its second gives back all that it is told.
func sampler() []byte {
	directives := [][2]string{
		{"mcp_call", `{"tool":"bank/credit_check","args":{"customer":"initech"}}`},
		{"mcp_call", `{"tool":"bank/pay","args":{"customer":"initech","amount":1},"optional":true}`},
		{"http_request", `{"tool":"notes/add","args":{"text":"hello"}}`},
		{"llm_call", `{"tool":"model/chat","args":{"messages":[{"role":"user","content":"Hello."}],"max_tokens":10}}`},
		{"call_machine", `{"executor":"payroll","input":{"payments":[{"customer":"soylent","amount":5}]}}`},
		{"memory_op", `{"op":"recall","key":"seen"}`},
		{"memory_op", `{"op":"store","key":"seen","value":{"before":true}}`},
		{"memory_op", `{"op":"forget","key":"other"}`},
		{"emit_event", `{"type":"sampled","data":[1]}`},
		{"wait", `{"seconds":0}`},
		{"wait", `{"until":"2025-01-01T00:00:00Z"}`},
	}
	b := wasmtest.New()
	for _, f := range purity.Functions() {
		b.Import(purity.ImportModule, f.Name, f.Type.String())
	}
	first, at := "", 0
	for _, d := range directives {
		b.Text(int64(at), d[1])
		first += fmt.Sprintf("i32.const %d i32.const %d call $directive_%s drop ", at, len(d[1]), d[0])
		at += len(d[1])
	}
	const input, i64Equal = 4096, "op:0x51"
	return b.Func("plan", "()->(i32)", fmt.Sprintf(`
		i32.const %[1]d i32.const 0 call $input_len call $input_read local.set 0
		loop
			local.get 1 i32.const %[1]d i32.add i64.load i64.const %[2]d %[3]s
			if %[4]s i32.const 0 return end
			local.get 1 i32.const 1 i32.add local.tee 1 local.get 0 i32.lt_u br_if 0
		end
		i32.const %[1]d local.get 0 call $output_write i32.const 0`,
		input, binary.LittleEndian.Uint64([]byte(`"step":0`)), i64Equal, first), wasm.I32, wasm.I32).Encode()
}
