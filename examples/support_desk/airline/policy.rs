//! The airline's written policy, as checks on what the model has been shown.

use std::collections::HashMap;
use std::time::Duration;

use humantime::parse_rfc3339_weak as parse_time;
use readfirst::{Call, Objection, Resource};
use serde::Deserialize;
use serde_json::Value;

use super::{Cabin, Charge, Leg, Passenger, flight};
use crate::memory::{Checked, HALF_CENT, can_pay, latest, require};

const BAG: f64 = 50.0;
const INSURANCE: f64 = 30.0;
const DAY: Duration = Duration::from_secs(24 * 60 * 60);

#[derive(Deserialize)]
struct Reservation {
    user_id: String,
    cabin: Cabin,
    flights: Vec<Booked>,
    passengers: Vec<Passenger>,
    created_at: String,
    total_baggages: u32,
    nonfree_baggages: u32,
    insurance: String,
}

#[derive(Deserialize)]
struct Booked {
    #[serde(flatten)]
    leg: Leg,
    price: f64,
}

/// A flight as a search shows it.
#[derive(Deserialize)]
struct Offer {
    available_seats: HashMap<Cabin, usize>,
    prices: HashMap<Cabin, f64>,
}

/// What a new booking costs.
pub fn price(
    call: &Call,
    cabin: Cabin,
    legs: &[Leg],
    party: usize,
    paid_bags: u32,
    insurance: &str,
) -> Result<f64, Objection> {
    require(party <= 5, "a reservation has at most five passengers.")?;
    let fares = legs.iter().map(|leg| offer(call, leg)?.fare(leg, cabin, party)).sum::<Result<f64, _>>()?;
    let cover = if insurance == "yes" { INSURANCE } else { 0.0 };
    Ok((fares + cover) * party as f64 + BAG * f64::from(paid_bags))
}

pub fn pay(call: &Call, user_id: &str, charges: &[Charge], price: f64) -> Checked {
    for (kind, most) in [("certificate", 1), ("credit_card", 1), ("gift_card", 3)] {
        let used = charges.iter().filter(|charge| charge.payment_id.starts_with(kind)).count();
        require(used <= most, format!("a reservation can use at most {most} of the kind {kind}."))?;
    }
    charges.iter().try_for_each(|charge| can_pay(call, user_id, &charge.payment_id, charge.amount))?;
    let paid: f64 = charges.iter().map(|charge| charge.amount).sum();
    require(
        (paid - price).abs() < HALF_CENT,
        format!("the payments come to ${paid}, and the price is ${price}."),
    )
}

pub fn rebook(call: &Call, id: &str, cabin: Cabin, legs: &[Leg], method: &str) -> Checked {
    let old = reservation(call, id)?;
    let party = old.passengers.len();
    let mut fares = 0.0;
    for leg in legs {
        fares += match (old.flights.iter().find(|booked| booked.leg == *leg), offer(call, leg)) {
            (Some(kept), _) if cabin == old.cabin => kept.price,
            (Some(_), _) if has_flown(call, leg)? => {
                return Err(format!("{} has flown, so the cabin cannot change.", leg.flight_number).into());
            }
            // The backend prices a change of cabin itself, so that needs no search.
            (Some(kept), Err(_)) => kept.price,
            (None, _) if old.cabin == Cabin::BasicEconomy && cabin == old.cabin => {
                return Err("basic economy flights cannot be changed.".into());
            }
            (_, offer) => offer?.fare(leg, cabin, party)?,
        };
    }
    let difference = fares - old.flights.iter().map(|booked| booked.price).sum::<f64>();
    pay_for_change(call, &old, method, difference * party as f64)
}

pub fn add_bags(call: &Call, id: &str, total: u32, paid: u32, method: &str) -> Checked {
    let old = reservation(call, id)?;
    require(total >= old.total_baggages, "checked bags can be added, but not removed.")?;
    pay_for_change(call, &old, method, BAG * f64::from(paid.saturating_sub(old.nonfree_baggages)))
}

pub fn rename(call: &Call, id: &str, passengers: &[Passenger]) -> Checked {
    let party = reservation(call, id)?.passengers.len();
    require(passengers.len() == party, format!("the number of passengers must stay {party}."))
}

pub fn cancel(call: &Call, id: &str) -> Checked {
    let trip = reservation(call, id)?;
    let cancellations: Vec<Leg> = (call.earlier()?.iter())
        .filter(|earlier| earlier.tool() == "get_flight_status" && earlier.result() == "cancelled")
        .map(|earlier| Leg::deserialize(earlier.arguments()))
        .collect::<Result<_, _>>()?;
    if trip.flights.iter().any(|booked| cancellations.contains(&booked.leg)) {
        return Ok(());
    }
    for Booked { leg, .. } in &trip.flights {
        require(!has_flown(call, leg)?, "part of the trip has flown, so transfer the user to a person.")?;
    }
    require(
        trip.cabin == Cabin::Business
            || trip.insurance == "yes"
            || call.now() <= parse_time(&trip.created_at)? + DAY,
        "an uninsured economy trip can be cancelled only within 24 hours of booking, or if \
         get_flight_status shows that the airline cancelled a flight.",
    )
}

pub fn compensate(call: &Call, user_id: &str) -> Checked {
    let user: Value = call.seen(Resource::new("user", user_id))?;
    let qualifies = |(_, trip): &(_, Reservation)| trip.cabin == Cabin::Business || trip.insurance == "yes";
    require(
        user["membership"] != "regular" || call.all_seen("reservation")?.iter().any(qualifies),
        "a regular member is compensated only for an insured or business trip.",
    )
}

fn reservation(call: &Call, id: &str) -> Result<Reservation, Objection> {
    latest(call, Resource::new("reservation", id))
}

/// A flight that no search has shown on that date is refused as `not_read`.
fn offer(call: &Call, leg: &Leg) -> Result<Offer, Objection> {
    call.seen(flight(&leg.flight_number, &leg.date))
}

fn has_flown(call: &Call, leg: &Leg) -> Result<bool, Objection> {
    Ok(parse_time(&format!("{} 00:00:00", leg.date))? + DAY <= call.now())
}

fn pay_for_change(call: &Call, trip: &Reservation, method: &str, amount: f64) -> Checked {
    require(!method.starts_with("certificate"), "a change is paid for by gift card or credit card.")?;
    can_pay(call, &trip.user_id, method, amount)
}

impl Offer {
    fn fare(&self, leg: &Leg, cabin: Cabin, party: usize) -> Result<f64, Objection> {
        match (self.available_seats.get(&cabin), self.prices.get(&cabin)) {
            (Some(&seats), Some(&fare)) if seats >= party => Ok(fare),
            _ => Err(format!("{} has too few seats left in that cabin.", leg.flight_number).into()),
        }
    }
}
