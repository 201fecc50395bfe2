//! The tools of an airline's support desk.

mod policy;

use readfirst::{Resource, Seen, Tool, tool, tools};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::desk::{Answer, Recording};
use crate::memory::record_in;

/// The time at which the policy says that every conversation takes place.
pub const NOW: &str = "2024-05-15 15:00:00";

#[derive(Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Cabin {
    BasicEconomy,
    Economy,
    Business,
}

#[derive(PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Leg {
    flight_number: String,
    /// Such as 2024-05-01.
    date: String,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Passenger {
    first_name: Option<String>,
    last_name: Option<String>,
    dob: Option<String>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Charge {
    payment_id: String,
    amount: f64,
}

fn flight(number: &str, date: &str) -> Resource {
    Resource::new("flight", format_args!("{number}/{date}"))
}

/// A search lists flights, or pairs of them. One with no date of its own is on the date asked for.
fn note_flights(found: &Value, date: &str, seen: &mut Seen) {
    if let Some(list) = found.as_array() {
        list.iter().for_each(|found| note_flights(found, date, seen));
    } else if let Some(number) = found["flight_number"].as_str() {
        seen.record(flight(number, found["date"].as_str().unwrap_or(date))).value(found);
    }
}

/// Fetch a user's profile, with their payment methods and reservation ids.
#[tool(kind = "read", resource = "user:{user_id}")]
async fn get_user_details(#[state] desk: &Recording, user_id: &str) -> Answer {
    desk.answer()
}

/// Fetch a reservation.
#[tool(kind = "read", resource = "reservation:{reservation_id}")]
async fn get_reservation_details(#[state] desk: &Recording, reservation_id: &str) -> Answer {
    desk.answer()
}

/// Find the direct flights that can be booked on a date.
#[tool(kind = "read", sees = |date, output, seen| note_flights(output, date, seen))]
async fn search_direct_flight(
    #[state] desk: &Recording,
    origin: &str,
    destination: &str,
    date: &str,
) -> Answer {
    desk.answer()
}

/// Find the pairs of connecting flights that can be booked on a date.
#[tool(kind = "read", sees = |date, output, seen| note_flights(output, date, seen))]
async fn search_onestop_flight(
    #[state] desk: &Recording,
    origin: &str,
    destination: &str,
    date: &str,
) -> Answer {
    desk.answer()
}

/// List every airport.
#[tool(kind = "read")]
async fn list_all_airports(#[state] desk: &Recording) -> Answer {
    desk.answer()
}

/// Say whether a flight is available, on time, delayed, flying, landed or cancelled.
#[tool(kind = "read")]
async fn get_flight_status(#[state] desk: &Recording, flight_number: &str, date: &str) -> Answer {
    desk.answer()
}

/// Declares the writes: bare, or with their `check` hooks and `#[cited]` parameters.
macro_rules! writes {
    ($($policy:ident, $cited:ident)?) => {
        use super::*;

        /// Book a trip.
        #[tool(
            kind = "write", resource = "user:{user_id}", requires = "support",
            sees = |output, seen| seen.records(record_in(output)),
            $(check = |user_id, cabin, flights, passengers, payment_methods, nonfree_baggages, insurance, call| {
                $policy::price(call, *cabin, flights, passengers.len(), *nonfree_baggages, insurance)
                    .and_then(|price| $policy::pay(call, user_id, payment_methods, price))
            },)?
        )]
        pub async fn book_reservation(
            #[state] desk: &Recording,
            user_id: &str,
            origin: &str,
            destination: &str,
            flight_type: &str,
            cabin: Cabin,
            $(#[$cited("flight_number")])? flights: Vec<Leg>,
            passengers: Vec<Passenger>,
            $(#[$cited("payment_id")])? payment_methods: Vec<Charge>,
            total_baggages: u32,
            nonfree_baggages: u32,
            insurance: &str,
        ) -> Answer {
            desk.answer()
        }

        /// Give a user a travel certificate, in dollars.
        #[tool(
            kind = "write", resource = "user:{user_id}", requires = "support",
            $(check = |user_id, call| $policy::compensate(call, user_id),)?
        )]
        pub async fn send_certificate(#[state] desk: &Recording, user_id: &str, amount: f64) -> Answer {
            desk.answer()
        }

        /// Cancel a whole reservation.
        #[tool(
            kind = "write", resource = "reservation:{reservation_id}", requires = "support",
            $(check = |reservation_id, call| $policy::cancel(call, reservation_id),)?
        )]
        pub async fn cancel_reservation(#[state] desk: &Recording, reservation_id: &str) -> Answer {
            desk.answer()
        }

        /// Replace the passengers of a reservation.
        #[tool(
            kind = "write", resource = "reservation:{reservation_id}", requires = "support",
            $(check = |reservation_id, passengers, call| $policy::rename(call, reservation_id, passengers),)?
        )]
        pub async fn update_reservation_passengers(
            #[state] desk: &Recording,
            reservation_id: &str,
            passengers: Vec<Passenger>,
        ) -> Answer {
            desk.answer()
        }

        /// Set the checked bags of a reservation.
        #[tool(
            kind = "write", resource = "reservation:{reservation_id}", requires = "support",
            $(check = |reservation_id, total_baggages, nonfree_baggages, payment_id, call| {
                $policy::add_bags(call, reservation_id, *total_baggages, *nonfree_baggages, payment_id)
            },)?
        )]
        pub async fn update_reservation_baggages(
            #[state] desk: &Recording,
            reservation_id: &str,
            total_baggages: u32,
            nonfree_baggages: u32,
            $(#[$cited])? payment_id: &str,
        ) -> Answer {
            desk.answer()
        }

        /// Set the cabin and all the flights of a reservation, including those that stay.
        #[tool(
            kind = "write", resource = "reservation:{reservation_id}", requires = "support",
            $(check = |reservation_id, cabin, flights, payment_id, call| {
                $policy::rebook(call, reservation_id, *cabin, flights, payment_id)
            },)?
        )]
        pub async fn update_reservation_flights(
            #[state] desk: &Recording,
            reservation_id: &str,
            cabin: Cabin,
            $(#[$cited("flight_number")])? flights: Vec<Leg>,
            $(#[$cited])? payment_id: &str,
        ) -> Answer {
            desk.answer()
        }

        pub fn tools() -> Vec<Tool> {
            tools![
                book_reservation,
                send_certificate,
                cancel_reservation,
                update_reservation_passengers,
                update_reservation_baggages,
                update_reservation_flights,
            ]
        }
    };
}

mod bare {
    writes!();
}

mod checked {
    writes!(policy, cited);
}

pub fn tools(checks: bool) -> Vec<Tool> {
    let reads = tools![
        get_user_details,
        get_reservation_details,
        search_direct_flight,
        search_onestop_flight,
        list_all_airports,
        get_flight_status
    ];
    [reads, if checks { checked::tools() } else { bare::tools() }].concat()
}
