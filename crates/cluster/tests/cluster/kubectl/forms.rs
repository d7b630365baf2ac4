//! The table.

use anyhow::Result;
use base64::{Engine, engine::general_purpose::STANDARD};
use rcgen::{
    BasicConstraints, CustomExtension, ExtendedKeyUsagePurpose, GeneralSubtree, IsCa,
    KeyUsagePurpose, NameConstraints,
};

use super::{
    Form,
    pki::{Change, Pair, authority, authority_but, expired, other_name, plain, premature},
};

const CONFIG: &str = "\
apiVersion: v1
kind: Config
current-context: c
contexts:
- name: c
  context: {cluster: k, user: u}
clusters:
- name: k
  cluster:
    server: https://127.0.0.1:$PORT
    certificate-authority-data: $CA
users:
- name: u
  user:
    token: t
";
const AUTHORITY: &str = "certificate-authority-data: $CA";
const PLUGIN: &str = r#"#!/bin/sh
case $KUBERNETES_EXEC_INFO in *'"server":"https://127.0.0.1:'*) informed=-informed; esac
echo '{"apiVersion": "client.authentication.k8s.io/'${VERSION:-v1}'", "kind": "ExecCredential",
  "status": {"token": "plugin'$informed$1${EMPTY+-empty}'", "clientKeyData": ""}}'
"#;

impl Form {
    fn named(&self, name: &str) -> Self {
        Self { name: name.into(), ..self.clone() }
    }

    /// Replaces a part of `config`.
    #[track_caller]
    fn with(mut self, old: &str, new: &str) -> Self {
        assert!(self.files[0].1.contains(old), "{}: no {old}", self.name);
        self.files[0].1 = self.files[0].1.replace(old, new);
        self
    }

    /// Replaces the user's fields. `;` starts a new line.
    fn user(self, fields: &str) -> Self {
        self.with("token: t", &fields.replace("; ", "\n    "))
    }

    /// Replaces the cluster's fields, except for the server.
    fn cluster(self, fields: &str) -> Self {
        self.with(AUTHORITY, &fields.replace("; ", "\n    "))
    }

    fn file(mut self, name: &'static str, text: &str) -> Self {
        self.files.push((name, text.into()));
        self
    }

    fn env(mut self, name: &'static str, value: &'static str) -> Self {
        self.variables.push((name, value));
        self
    }

    fn serving(self, serving: &Pair, trusted: &Pair) -> Self {
        Self { serving: serving.clone(), trusted: trusted.chain.clone(), ..self }
    }

    fn showing(self, pair: &Pair) -> Self {
        let [chain, key] = [&pair.chain, &pair.key].map(|pem| STANDARD.encode(pem));
        self.user(&format!("client-certificate-data: {chain}; client-key-data: {key}"))
    }

    fn sends(self, notes: &'static str) -> Self {
        Self { outcome: Ok(notes), ..self }
    }

    fn refused(self, cause: &'static str) -> Self {
        Self { outcome: Err(cause), ..self }
    }
}

pub(super) fn all() -> Result<Vec<Form>> {
    let ca = Pair::root(authority)?;
    let base = Form {
        name: String::new(),
        files: vec![("config", CONFIG.into())],
        encode: String::into_bytes,
        variables: Vec::new(),
        serving: ca.sign("api", plain)?,
        trusted: ca.chain.clone(),
        outcome: Ok("Bearer t"),
    };
    let groups =
        [texts(&base), servers(&base), users(&base, &ca)?, chains(&base, &ca)?, proxies(&base)];
    Ok(groups.concat())
}

fn texts(base: &Form) -> Vec<Form> {
    let form = |name| base.named(name);
    let encoded = |name, encode| Form { encode, ..form(name) };
    let lines: Vec<_> = base.trusted.as_bytes().chunks(57).map(|it| STANDARD.encode(it)).collect();
    let block = format!("certificate-authority-data: |\n      {}", lines.join("\n      "));
    let merged = |name, first| {
        form(name).file("first", first).env("KUBECONFIG", "kube/first::absent:kube/config")
    };
    let json = r#"{"current-context": "c",
	"contexts": [{"name": "c", "context": {"cluster": "k", "user": "u"}}],
	"clusters": [{"name": "k", "cluster": {"server": "https://127.0.0.1:$PORT", "certificate-authority-data": "$CA"}}],
	"users": [{"name": "u", "user": {"token": "t"}}]}"#;
    vec![
        form("as kubectl writes it"),
        form("JSON with tabs").with(CONFIG, json),
        encoded("CRLF and a BOM", |text| format!("\u{feff}{}", text.replace('\n', " \r\n")).into()),
        encoded("UTF-16", |text| {
            format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect()
        }),
        encoded("document markers", |text| format!("# mine\n---\n{text}---\n").into()),
        form("no kind").with("apiVersion: v1\nkind: Config\n", ""),
        form("unknown fields").with("kind:", "colour: red\nkind:").user("token: t; shoe: [1]"),
        form("nulls")
            .with("kind:", "preferences: null\nextensions:\nkind:")
            .user("token: t; exec: null; as-groups:"),
        form("a repeated key").user("token: old; token: t"),
        form("anchors").user("<<: *u").with("kind:", "shared: &u {token: t}\nkind:"),
        form("base64 in a block").with(AUTHORITY, &block),
        form("unused entries that are incomplete")
            .with(
                "contexts:\n",
                "contexts:\n- {name: x, context: {namespace: n1}}\n- {name: z, context: null}\n",
            )
            .with(
                "users:\n",
                "users:\n- {name: x, user: {auth-provider: {name: gcp, config: null}}}\n",
            ),
        form("an extension without content")
            .cluster(&format!("{AUTHORITY}; extensions: [{{name: x}}]")),
        form("empty strings in the cluster").cluster(&format!(
            "{AUTHORITY}; certificate-authority: ''; tls-server-name: ''; proxy-url: ''"
        )),
        form("empty strings in the user").user(
            "token: t; username: ''; password: ''; tokenFile: ''; client-certificate: ''; \
             client-key: ''; client-certificate-data: ''; client-key-data: ''; as: ''; as-uid: ''",
        ),
        merged("an empty file first", ""),
        merged(
            "null lists first",
            "{current-context: '', clusters: null, users: null, contexts: null}",
        ),
        merged("the first file's user wins whole", "users: [{name: u, user: {token: first}}]")
            .user("token: t; as: other")
            .sends("Bearer first"),
        form("paths start at their own file")
            .file("more/first", "users: [{name: u, user: {tokenFile: token}}]")
            .file("more/token", "deep")
            .env("KUBECONFIG", "kube/more/first:kube/config")
            .sends("Bearer deep"),
        form("the home directory")
            .file("../.kube/config", CONFIG)
            .user("token: no1")
            .env("KUBECONFIG", ""),
        form("not base64").cluster("certificate-authority-data: '!'").refused("is not base64"),
        form("a list for a token").user("token: [t]").refused("token of user"),
    ]
}

fn servers(base: &Form) -> Vec<Form> {
    let form = |name| base.named(name);
    let insecure = |name| Form { trusted: String::new(), ..form(name) };
    vec![
        form("a last slash").with("$PORT", "$PORT/"),
        form("a path").with("$PORT", "$PORT/k8s/clusters/c-1").sends("/k8s/clusters/c-1, Bearer t"),
        form("a path and a query").with("$PORT", "$PORT/k8s/?a=b").sends("/k8s, Bearer t"),
        form("a name").with("127.0.0.1", "localhost"),
        form("a scheme in capitals").with("https:", "HTTPS:"),
        form("http gets no credentials").with("https:", "http:").sends("in the clear"),
        form("no scheme is http").with("https://", "").sends("in the clear"),
        form("a login in the URL")
            .with("https://", "http://me:p%40ss@")
            .sends("in the clear, Basic bWU6cEBzcw=="),
        form("a login in the URL beats a token")
            .with("https://", "https://me:pass@")
            .sends("Basic bWU6cGFzcw=="),
        form("a relative authority").cluster("certificate-authority: ../kube/ca.crt"),
        form("empty data beside a file")
            .cluster("certificate-authority-data: ''; certificate-authority: ca.crt"),
        form("a bundle with text and a key").cluster("certificate-authority: bundle").file(
            "bundle",
            &format!("Ours:\n{}{}{}", base.serving.key, base.serving.chain, base.trusted)
                .replace('\n', "\r\n"),
        ),
        form("the system's roots").cluster("").env("SSL_CERT_FILE", "kube/ca.crt"),
        form("no authority").cluster("").refused("UnknownIssuer"),
        form("an authority that is not there")
            .cluster("certificate-authority: absent")
            .refused("absent"),
        insecure("insecure").cluster("insecure-skip-tls-verify: true"),
        insecure("insecure in YAML 1.1").cluster("insecure-skip-tls-verify: yes"),
        form("insecure beside an authority")
            .cluster(&format!("{AUTHORITY}; insecure-skip-tls-verify: true"))
            .refused("remove one"),
    ]
}

fn users(base: &Form, ca: &Pair) -> Result<Vec<Form>> {
    let form = |name| base.named(name).file("token", "filed\n").file("bin/plugin", PLUGIN);
    let exec = |more: &str| {
        let version = "apiVersion: client.authentication.k8s.io/v1";
        format!("exec: {{{version}, interactiveMode: Never, command: bin/plugin, {more}}}")
    };
    let (me, v1) = (ca.sign("me", plain)?, Pair::fixture("v1-client.crt", "rsa.key")?);
    let keyed = |name, algorithm| -> Result<Form> {
        Ok(form(name).showing(&Pair::with_key(algorithm, plain)?).sends("CN=root"))
    };
    Ok(vec![
        form("a token file").user("tokenFile: token").sends("Bearer filed"),
        form("a token file beats a token").user("token: t; tokenFile: token").sends("Bearer filed"),
        form("a token beside a missing file").user("token: t; tokenFile: absent"),
        form("a missing token file").user("tokenFile: absent").refused("absent"),
        form("a password").user("username: me; password: pass").sends("Basic bWU6cGFzcw=="),
        form("a username alone").user("username: me").sends("Basic bWU6"),
        form("a token and a password")
            .user("token: t; username: me; password: pass")
            .refused("remove one"),
        form("impersonation")
            .user("token: t; as: you; as-groups: [a, b]")
            .sends("Bearer t, you, a, b"),
        form("a certificate").showing(&me).sends("CN=me"),
        form("a certificate and a token")
            .showing(&me)
            .with("  user:\n", "  user:\n    token: t\n")
            .sends("CN=me, Bearer t"),
        form("X.509 v1 with a PKCS #1 key").showing(&v1).sends("CN=v1"),
        form("a SEC 1 key after its parameters")
            .showing(&Pair::fixture("v1-authority.crt", "ec.key")?)
            .sends("CN=v1-authority"),
        keyed("P-384", &rcgen::PKCS_ECDSA_P384_SHA384)?,
        keyed("P-521", &rcgen::PKCS_ECDSA_P521_SHA512)?,
        keyed("Ed25519", &rcgen::PKCS_ED25519)?,
        form("key and certificate in one file")
            .user("client-certificate: both; client-key: both")
            .file("both", &format!("{}{}", me.key, me.chain.trim_end()))
            .sends("CN=me"),
        form("a key alone").user("token: t; client-key: absent"),
        form("a certificate alone").user("client-certificate: ca.crt").refused("no client-key"),
        form("another's key").showing(&me.with_key_of(ca)).refused("does not belong"),
        form("another's key for v1").showing(&v1.with_key_of(&me)).refused("does not belong"),
        form("a plugin").user(&exec("")).sends("Bearer plugin"),
        form("a plugin's nulls")
            .user(&exec("args: null, env: null, provideClusterInfo: null"))
            .sends("Bearer plugin"),
        form("a plugin's input")
            .user(&exec("args: [-x], env: [{name: EMPTY, value: ''}], provideClusterInfo: true"))
            .sends("Bearer plugin-informed-x-empty"),
        form("a v1beta1 plugin")
            .user(&exec("env: [{name: VERSION, value: v1beta1}]"))
            .with("io/v1, interactiveMode: Never", "io/v1beta1, interactiveMode: ''")
            .sends("Bearer plugin"),
        form("a certificate beats a plugin")
            .user(&format!("token: t; {}", exec("")))
            .showing(&me)
            .sends("CN=me"),
        form("a token beats a plugin").user(&format!("token: t; {}", exec(""))),
        form("a missing plugin")
            .user(&exec("installHint: get it"))
            .with("bin/plugin", "absent")
            .refused("get it"),
        form("the removed gcp provider")
            .user("auth-provider: {name: gcp, config: {cmd-path: /bin/true}}")
            .refused("use a credential plugin"),
    ])
}

fn chains(base: &Form, ca: &Pair) -> Result<Vec<Form>> {
    let form =
        |name: &str, serving: &Pair, trusted: &Pair| base.named(name).serving(serving, trusted);
    let for_clients: Change =
        |it| it.extended_key_usages = vec![ExtendedKeyUsagePurpose::ClientAuth];
    let unknown_extension: Change = |it| {
        it.custom_extensions = vec![CustomExtension::from_oid_content(&[1, 2, 3], vec![5, 0])];
        it.custom_extensions[0].set_criticality(true);
    };
    let fixture = |name| Pair::fixture(name, "rsa.key");
    let (openssl, v1) = (fixture("self-signed.crt")?, fixture("v1-authority.crt")?);
    let (leaf, named) = (&base.serving, ca.sign("api", other_name)?);
    let middle = ca.sign("middle", authority)?;
    let (deep, namesake) = (middle.sign("api", plain)?, Pair::root(authority)?);
    let mut forms = vec![
        form("openssl req -x509", &openssl, &openssl),
        form("the server's own certificate as the authority", leaf, leaf),
        form("its own certificate, shown without the key", &leaf.with_key_of(ca), leaf)
            .refused("Signature"),
        form("another server's certificate as the authority", leaf, &ca.sign("api", plain)?)
            .refused("UnknownIssuer"),
        form("an authority that serves", &middle, ca),
        form("an authority that serves, by a namesake", &middle, &namesake).refused("invalid peer"),
        form("self-signed by a namesake", &namesake, ca).refused("invalid peer"),
        form("signed by a namesake", leaf, &namesake).refused("BadSignature"),
        form("an intermediate", &deep, ca),
        form("the intermediate as the authority", &deep, &middle),
        form("a v1 authority", &fixture("by-v1.crt")?, &v1),
        form("a v1 server", &fixture("v1-client.crt")?, &v1).refused("invalid peer"),
        form("a v1 server, insecure", &fixture("v1-client.crt")?, &v1)
            .cluster("insecure-skip-tls-verify: true"),
        form("SHA-1", &fixture("sha1.crt")?, &v1).refused("UnsupportedSignatureAlgorithm"),
        form("a negative serial number", &fixture("negative-serial.crt")?, &v1)
            .refused("BadEncoding"),
        form(
            "any purpose",
            &ca.sign("api", |it| it.extended_key_usages = vec![ExtendedKeyUsagePurpose::Any])?,
            ca,
        ),
        form("tls-server-name", &named, ca)
            .cluster(&format!("{AUTHORITY}; tls-server-name: api.test")),
        form("a wrong tls-server-name", leaf, ca)
            .cluster(&format!("{AUTHORITY}; tls-server-name: api.test"))
            .refused("not valid for name"),
    ];

    let faults: [(&str, Change, &str); 4] = [
        ("expired", expired, "expired"),
        ("not yet valid", premature, "not valid yet"),
        ("for clients only", for_clients, "InvalidPurpose"),
        ("with an unknown critical extension", unknown_extension, "CriticalExtension"),
    ];
    let of_servers: [(&str, Change, &str); 2] = [
        ("for another name", other_name, "not valid for name"),
        ("with a common name alone", |it| it.subject_alt_names.clear(), "not valid for name"),
    ];
    for (fault, change, cause) in faults.into_iter().chain(of_servers) {
        let signed = ca.sign("localhost", change)?;
        let own = Pair::root(authority_but(change))?;
        forms.extend([
            form(&format!("a server {fault}"), &signed, ca).refused(cause),
            form(&format!("a trusted server {fault}"), &signed, &signed).refused(cause),
            form(&format!("a self-signed server {fault}"), &own, &own).refused(cause),
        ]);
    }
    let of_issuers: [(&str, Change, &str); 4] = [
        ("that is no CA", |it| it.is_ca = IsCa::ExplicitNoCa, "InvalidPurpose"),
        ("without basic constraints", |it| it.is_ca = IsCa::NoCa, "InvalidPurpose"),
        (
            "whose key may not sign",
            |it| it.key_usages = vec![KeyUsagePurpose::CrlSign],
            "InvalidPurpose",
        ),
        (
            "for other names",
            |it| {
                let permitted_subtrees = vec![GeneralSubtree::DnsName("other.test".into())];
                it.name_constraints =
                    Some(NameConstraints { permitted_subtrees, excluded_subtrees: vec![] });
            },
            "NameConstraintViolation",
        ),
    ];
    for (fault, change, cause) in faults.into_iter().chain(of_issuers) {
        let root = Pair::root(authority_but(change))?;
        let middle = ca.sign("middle", authority_but(change))?;
        forms.extend([
            form(&format!("an authority {fault}"), &root.sign("api", plain)?, &root).refused(cause),
            form(&format!("an intermediate {fault}"), &middle.sign("api", plain)?, ca)
                .refused("invalid peer"),
        ]);
    }
    let short = Pair::root(|it| it.is_ca = IsCa::Ca(BasicConstraints::Constrained(0)))?;
    let too_deep = short.sign("middle", authority)?.sign("api", plain)?;
    forms.push(form("a path within its length", &short.sign("api", plain)?, &short));
    forms.push(form("a path that is too long", &too_deep, &short).refused("invalid peer"));
    Ok(forms)
}

fn proxies(base: &Form) -> Vec<Form> {
    let url = |name, url| base.named(name).cluster(&format!("{AUTHORITY}; proxy-url: {url}"));
    let form = |name| base.named(name).with("127.0.0.1", "LOCALHOST");
    let set = |name| form(name).env("HTTPS_PROXY", "http://$PROXY");
    let proxied = [
        url("proxy-url", "http://$PROXY"),
        url("proxy-url with TLS", "https://$PROXY"),
        url("proxy-url beats NO_PROXY", "http://$PROXY").env("NO_PROXY", "*"),
        url("proxy-url beats HTTPS_PROXY", "http://$PROXY").env("HTTPS_PROXY", "socks5://$PROXY"),
        set("HTTPS_PROXY"),
        form("https_proxy").env("HTTPS_PROXY", "").env("https_proxy", "http://$PROXY/"),
        set("upper case wins").env("https_proxy", "socks5://$PROXY"),
        form("a proxy without a scheme").env("HTTPS_PROXY", "$PROXY"),
        set("a last comma").env("NO_PROXY", "other.test,"),
        set("another port").env("NO_PROXY", "localhost:1"),
        set("subdomains only").env("NO_PROXY", ".localhost"),
        set("a network is no name").env("NO_PROXY", "127.0.0.0/8"),
        set("nonsense").env("NO_PROXY", "10.0.0.0/99,<local>,::,:"),
    ];
    let others = [
        url("SOCKS", "socks5://$PROXY").sends("socks, Bearer t"),
        url("a proxy's login", "http://me:p%40ss@$PROXY").sends("proxy as bWU6cEBzcw==, Bearer t"),
        url("an unknown kind of proxy", "ftp://$PROXY").refused("must start with"),
        form("a login without a scheme")
            .env("HTTPS_PROXY", "me:pass@$PROXY")
            .sends("proxy as bWU6cGFzcw==, Bearer t"),
        base.named("loopback goes direct").env("HTTPS_PROXY", "http://$PROXY"),
        form("other variables")
            .env("HTTP_PROXY", "http://$PROXY")
            .env("ALL_PROXY", "http://$PROXY"),
        set("NO_PROXY").env("NO_PROXY", "other.test, localhost,"),
        set("no_proxy with a port").env("no_proxy", "localhost:$PORT"),
        set("everything").env("NO_PROXY", "*"),
    ];
    proxied.map(|form| form.sends("proxy, Bearer t")).into_iter().chain(others).collect()
}
