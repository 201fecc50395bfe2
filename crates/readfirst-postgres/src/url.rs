//! Reading a connection URL. The driver knows neither `sslrootcert` nor the `verify-` modes, so
//! the TLS parameters are taken out before it sees the rest.

use std::net::IpAddr;

use percent_encoding::percent_decode_str;
use tokio_postgres::Config;
use tokio_postgres::config::{Host, SslMode};

use crate::error::{ConnectError, describe};
use crate::tls::Verify;

#[derive(Debug)]
pub(crate) struct Address {
    pub(crate) config: Config,
    pub(crate) verify: Verify,
    /// A file of certificates to trust in place of the system's.
    pub(crate) roots: Option<String>,
}

fn invalid(why: &str) -> ConnectError {
    ConnectError::Settings(format!("the PostgreSQL URL cannot be used: {why}"))
}

pub(crate) fn parse(url: &str) -> Result<Address, ConnectError> {
    let url = url.trim_start_matches('\u{feff}').trim();
    if !url.starts_with("postgres://") && !url.starts_with("postgresql://") {
        return Err(invalid("write it as postgres://user:password@host:port/database"));
    }
    // Otherwise part of a password could be taken for a host or parameter, and be quoted in an error.
    if url.matches('@').count() > 1 {
        return Err(invalid("write an @ in the user name, password or a parameter as %40"));
    }
    let host = url.find('@').unwrap_or(0);
    let (base, query) = url.split_at(url[host..].find('?').map_or(url.len(), |mark| host + mark));
    let (mut mode, mut roots, mut others) = (None, None, Vec::new());
    for parameter in query.trim_start_matches('?').split('&').filter(|parameter| !parameter.is_empty()) {
        match parameter.split_once('=') {
            Some(("sslmode", value)) => mode = Some(value),
            Some(("sslrootcert", path)) => {
                roots = Some(percent_decode_str(path).decode_utf8_lossy().into_owned())
            }
            _ => others.push(parameter),
        }
    }
    let mut config: Config =
        format!("{base}?{}", others.join("&")).parse().map_err(|error| invalid(&describe(&error)))?;
    let (ssl_mode, verify) = match mode {
        None if roots.is_none() && is_local(&config) => (SslMode::Disable, Verify::Nothing),
        Some("disable") => (SslMode::Disable, Verify::Nothing),
        Some("allow" | "prefer") => (SslMode::Prefer, Verify::Nothing),
        Some("verify-ca") if roots.as_ref().is_none_or(|roots| roots == "system") => {
            return Err(invalid(
                "sslmode=verify-ca needs sslrootcert=FILE, as public authorities sign for anyone",
            ));
        }
        Some("verify-ca") => (SslMode::Require, Verify::Issuer),
        None | Some("require" | "verify-full") => (SslMode::Require, Verify::IssuerAndName),
        Some(_) => {
            return Err(invalid("sslmode is one of disable, prefer, require, verify-ca and verify-full"));
        }
    };
    config.ssl_mode(ssl_mode);
    if config.get_application_name().is_none() {
        config.application_name("readfirst");
    }
    Ok(Address { config, verify, roots: roots.filter(|roots| roots != "system") })
}

fn is_local(config: &Config) -> bool {
    let local = |host: &Host| match host {
        Host::Tcp(name) => name == "localhost" || name.parse().is_ok_and(|ip: IpAddr| ip.is_loopback()),
        #[cfg(unix)]
        Host::Unix(_) => true,
    };
    config.get_hosts().iter().all(local) && config.get_hostaddrs().iter().all(IpAddr::is_loopback)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_this_machine_is_reached_in_the_clear_unless_the_url_says_so() {
        let verified = (SslMode::Require, Verify::IssuerAndName);
        let clear = (SslMode::Disable, Verify::Nothing);
        for (rest, expected) in [
            ("localhost/db", clear),
            ("[::1]:5433/db\r\n", clear),
            ("%2Frun%2Fpostgresql/db", clear),
            ("db.example/db", verified),
            ("localhost,db.example/db", verified),
            ("localhost/db?hostaddr=192.0.2.1", verified),
            ("localhost/db?sslrootcert=ca.pem", verified),
            ("localhost/db?application_name=x&sslmode=require", verified),
            ("db.example/db?sslmode=disable", clear),
            ("db.example/db?sslmode=prefer", (SslMode::Prefer, Verify::Nothing)),
            ("db.example/db?sslmode=verify-ca&sslrootcert=ca.pem", (SslMode::Require, Verify::Issuer)),
        ] {
            let address = parse(&format!("postgres://u:p?sslmode=disable&@{rest}")).unwrap();
            assert_eq!((address.config.get_ssl_mode(), address.verify), expected, "{rest}");
        }
    }

    #[test]
    fn a_bad_url_is_explained_without_its_password() {
        for (url, cause) in [
            ("host=h password=hunter2", "write it as postgres://"),
            ("postgres://u:a@b?hunter2=c@h/db", "%40"),
            ("postgres://u:hunter2/db", "port"),
            ("postgres://u:hunter2@h/db?sslmode=on", "verify-full"),
            ("postgres://u:hunter2@h/db?sslmode=verify-ca", "sslrootcert"),
            ("postgres://u:hunter2@h/db?colour=red", "colour"),
        ] {
            let error = parse(url).unwrap_err();
            let text = format!("{error} {error:?}");
            assert!(text.contains(cause) && !text.contains("hunter2"), "{text}");
        }
    }
}
