//! The wire form that all of Go's API types have, written once.

/// Declares structs whose fields are camelCase, read as their zero value when absent, and are left
/// out when zero, like Go's `omitempty`. A field marked `[always]` is written even then.
///
/// With `schema = true` they get a JSON schema, in which those fields are required. A struct with
/// a plural and a scope is a kind of the group and version after `in`, and gets its `metadata`.
macro_rules! structs {
    (schema = $schema:tt; $($structs:tt)*) => { structs! { schema = $schema in "" ""; $($structs)* } };
    (schema = $schema:tt in $group:literal $version:literal; $(
        $(#[$attribute:meta])*
        pub struct $name:ident $(<$parameter:ident>)? $(($plural:literal, $scope:ident))? {$(
            $(#[$field_attribute:meta])*
            pub $field:ident: $type:ty $([always $($marked:lifetime)?])?,
        )*}
    )*) => {$(
        $(kube_manager_schema::view!($name, $group, $version, $plural, $scope);)?

        #[derive(Clone, Debug, Default, PartialEq, serde::Serialize, serde::Deserialize)]
        #[serde(default, rename_all = "camelCase")]
        #[cfg_attr($schema, derive(schemars::JsonSchema), schemars(!default))]
        $(#[$attribute])*
        pub struct $name $(<$parameter: Default + PartialEq>)? {
            $(
                #[doc = concat!("Its name among the `", $plural, "`, its labels and so on.")]
                #[cfg_attr($schema, schemars(skip))]
                pub metadata: kube::core::ObjectMeta,
            )?
            $(
                $(#[$field_attribute])*
                // `$marked` matches nothing. It is there to make `false` depend on the mark.
                #[cfg_attr(
                    all($($($marked)? false)?),
                    serde(skip_serializing_if = "kube_manager_schema::is_default")
                )]
                pub $field: $type,
            )*
        }
    )*};
}

pub(crate) use structs;
