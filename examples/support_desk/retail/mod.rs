//! The tools of an online shop's support desk.

mod policy;

use readfirst::{Tool, tool, tools};

use crate::desk::{Answer, Recording};

/// Find a user's id by their email address.
#[tool(kind = "read")]
async fn find_user_id_by_email(#[state] desk: &Recording, email: &str) -> Answer {
    desk.answer()
}

/// Find a user's id by their name and zip code.
#[tool(kind = "read")]
async fn find_user_id_by_name_zip(
    #[state] desk: &Recording,
    first_name: &str,
    last_name: &str,
    zip: &str,
) -> Answer {
    desk.answer()
}

/// Fetch a user's profile, with their payment methods and order ids.
#[tool(kind = "read", resource = "user:{user_id}")]
async fn get_user_details(#[state] desk: &Recording, user_id: &str) -> Answer {
    desk.answer()
}

/// Fetch an order.
#[tool(kind = "read", resource = "order:{order_id}")]
async fn get_order_details(#[state] desk: &Recording, order_id: &str) -> Answer {
    desk.answer()
}

/// Fetch a product, with all of its variants.
#[tool(kind = "read", resource = "product:{product_id}")]
async fn get_product_details(#[state] desk: &Recording, product_id: &str) -> Answer {
    desk.answer()
}

/// Fetch one variant of a product.
#[tool(kind = "read", resource = "item:{item_id}")]
async fn get_item_details(#[state] desk: &Recording, item_id: &str) -> Answer {
    desk.answer()
}

/// List the name and id of every product.
#[tool(kind = "read")]
async fn list_all_product_types(#[state] desk: &Recording) -> Answer {
    desk.answer()
}

/// Declares the writes: bare, or with their `check` hooks and `#[cited]` parameters.
macro_rules! writes {
    ($($policy:ident, $cited:ident)?) => {
        use super::*;

        /// Cancel a pending order.
        #[tool(
            kind = "write", resource = "order:{order_id}", requires = "support",
            $(check = |order_id, reason, call| $policy::cancel(call, order_id, reason),)?
        )]
        pub async fn cancel_pending_order(
            #[state] desk: &Recording,
            order_id: &str,
            reason: &str,
        ) -> Answer {
            desk.answer()
        }

        /// Change where a pending order is shipped.
        #[tool(
            kind = "write", resource = "order:{order_id}", requires = "support",
            $(check = |order_id, call| $policy::readdress(call, order_id),)?
        )]
        pub async fn modify_pending_order_address(
            #[state] desk: &Recording,
            order_id: &str,
            address1: &str,
            address2: Option<&str>,
            city: &str,
            state: &str,
            country: &str,
            zip: &str,
        ) -> Answer {
            desk.answer()
        }

        /// Change how a pending order is paid for.
        #[tool(
            kind = "write", resource = "order:{order_id}", requires = "support",
            $(check = |order_id, payment_method_id, call| {
                $policy::repay(call, order_id, payment_method_id)
            },)?
        )]
        pub async fn modify_pending_order_payment(
            #[state] desk: &Recording,
            order_id: &str,
            $(#[$cited])? payment_method_id: &str,
        ) -> Answer {
            desk.answer()
        }

        /// Replace items of a pending order with other variants. An order can be changed this way once.
        #[tool(
            kind = "write", resource = "order:{order_id}", requires = "support",
            $(check = |order_id, item_ids, new_item_ids, payment_method_id, call| {
                $policy::modify(call, order_id, item_ids, new_item_ids, payment_method_id)
            },)?
        )]
        pub async fn modify_pending_order_items(
            #[state] desk: &Recording,
            order_id: &str,
            $(#[$cited])? item_ids: Vec<String>,
            $(#[$cited])? new_item_ids: Vec<String>,
            $(#[$cited])? payment_method_id: &str,
        ) -> Answer {
            desk.answer()
        }

        /// Exchange items of a delivered order for other variants.
        #[tool(
            kind = "write", resource = "order:{order_id}", requires = "support",
            $(check = |order_id, item_ids, new_item_ids, payment_method_id, call| {
                $policy::exchange(call, order_id, item_ids, new_item_ids, payment_method_id)
            },)?
        )]
        pub async fn exchange_delivered_order_items(
            #[state] desk: &Recording,
            order_id: &str,
            $(#[$cited])? item_ids: Vec<String>,
            $(#[$cited])? new_item_ids: Vec<String>,
            $(#[$cited])? payment_method_id: &str,
        ) -> Answer {
            desk.answer()
        }

        /// Return items of a delivered order for a refund.
        #[tool(
            kind = "write", resource = "order:{order_id}", requires = "support",
            $(check = |order_id, item_ids, payment_method_id, call| {
                $policy::refund(call, order_id, item_ids, payment_method_id)
            },)?
        )]
        pub async fn return_delivered_order_items(
            #[state] desk: &Recording,
            order_id: &str,
            $(#[$cited])? item_ids: Vec<String>,
            $(#[$cited])? payment_method_id: &str,
        ) -> Answer {
            desk.answer()
        }

        /// Change a user's default address.
        #[tool(
            kind = "write", resource = "user:{user_id}", requires = "support",
        )]
        pub async fn modify_user_address(
            #[state] desk: &Recording,
            user_id: &str,
            address1: &str,
            address2: Option<&str>,
            city: &str,
            state: &str,
            country: &str,
            zip: &str,
        ) -> Answer {
            desk.answer()
        }

        pub fn tools() -> Vec<Tool> {
            tools![
                cancel_pending_order,
                modify_pending_order_address,
                modify_pending_order_payment,
                modify_pending_order_items,
                exchange_delivered_order_items,
                return_delivered_order_items,
                modify_user_address,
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
        find_user_id_by_email,
        find_user_id_by_name_zip,
        get_user_details,
        get_order_details,
        get_product_details,
        get_item_details,
        list_all_product_types
    ];
    [reads, if checks { checked::tools() } else { bare::tools() }].concat()
}
