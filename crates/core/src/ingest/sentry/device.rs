//! Tells an event of a user's phone or browser from one of a server.

/// Platforms that run only on a user's device. Node.js calls itself `node`.
const PLATFORMS: [&str; 5] = ["javascript", "cocoa", "objc", "swift", "dart"];
/// Parts of the names of SDKs, such as `sentry.java.android`, whose platform also runs on servers.
const DEVICE_SDKS: [&str; 7] = ["android", "maui", "xamarin", "unity", "unreal", "blazor", "electron"];
/// The same for those that run on servers, and call their platform `javascript`.
const SERVER_SDKS: [&str; 5] = ["node", "deno", "bun", "cloudflare", "vercel-edge"];
const SYSTEMS: [&str; 5] = ["android", "ios", "ipados", "tvos", "watchos"];

/// The arguments are the event's `platform`, `sdk.name` and `contexts.os.name`.
pub(super) fn is_device(platform: &str, sdk: &str, system: &str) -> bool {
    let is_sdk = |names: &[&str]| sdk.split('.').any(|part| names.contains(&part));
    let is_mobile_system = SYSTEMS.iter().any(|name| name.eq_ignore_ascii_case(system));
    !is_sdk(&SERVER_SDKS) && (PLATFORMS.contains(&platform) || is_sdk(&DEVICE_SDKS) || is_mobile_system)
}
