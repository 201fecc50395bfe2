use std::os::unix::fs::{MetadataExt, chown};
use std::process::Command;

use readfirst_postgres::Postgres;

use crate::server::Server;
use crate::support::{Database, run, wait, write};

/// Two authorities, and a certificate for `localhost` from the first.
const CERTIFICATES: &str = r"set -e
    new='openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2'
    $new -subj /CN=ours -keyout ours.key -out ours.pem
    $new -subj /CN=theirs -keyout theirs.key -out theirs.pem
    $new -subj /CN=localhost -keyout server.key -out server.crt -CA ours.pem -CAkey ours.key \
        -addext subjectAltName=DNS:localhost -addext basicConstraints=CA:FALSE
    { printf '\357\273\277'; sed 's/$/\r/' ours.pem; echo; } >'as saved.pem'";

#[test]
#[ignore = "needs PostgreSQL and openssl"]
fn each_sslmode_checks_what_it_says() {
    let server = Server::launch();
    let data = server.home.join("data");
    let connect = |host: &str, parameters: &str| {
        let parameters = parameters.replace("sslrootcert=", &format!("sslrootcert={}/", data.display()));
        let url = format!("{}?application_name=probe&{parameters}", server.url.replace("127.0.0.1", host));
        wait(Postgres::connect(&url))
    };
    let refused = |host: &str, parameters: &str, cause: &str| {
        let error = connect(host, parameters).unwrap_err().to_string();
        assert!(error.contains(cause), "{parameters}: {error}");
    };
    let made = Command::new("sh").args(["-c", CERTIFICATES]).current_dir(&data).output().unwrap();
    assert!(made.status.success(), "{made:?}");
    chown(data.join("server.key"), Some(data.metadata().unwrap().uid()), None).unwrap();

    refused("localhost", "sslmode=require&sslrootcert=ours.pem", "does not support TLS");
    connect("localhost", "sslmode=prefer").unwrap();
    server.crash();
    server.start("-c ssl=on");

    refused("localhost", "sslmode=require", "certificate");
    refused("localhost", "sslmode=require&sslrootcert=theirs.pem", "UnknownIssuer");
    refused("localhost", "sslmode=verify-ca&sslrootcert=theirs.pem", "UnknownIssuer");
    refused("127.0.0.1", "sslmode=verify-full&sslrootcert=ours.pem", "not valid for name");
    refused("localhost", "sslrootcert=missing.pem", "missing.pem");
    refused("localhost", "sslrootcert=ours.key", "holds no certificate");
    for (host, parameters) in [
        ("localhost", "sslmode=verify-full&sslrootcert=ours.pem&channel_binding=require"),
        ("localhost", "sslrootcert=as%20saved.pem"),
        ("127.0.0.1", "sslmode=verify-ca&sslrootcert=ours.pem"),
        ("127.0.0.1", "sslmode=prefer"),
    ] {
        let store = connect(host, parameters).unwrap();
        run(&store, write("order:1", None));
        let encrypted = Database::on(&server.url).sql(
            "select bool_and(ssl) from pg_stat_ssl join pg_stat_activity using (pid) where application_name = 'probe'",
        );
        assert_eq!(encrypted, ["t"], "{parameters}");
    }
}
