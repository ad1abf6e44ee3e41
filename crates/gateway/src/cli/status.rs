//! `faultgate status`: the gateway's own state, and what stands now.

use std::time::SystemTime;

use faultgate_proto::v1::{Condition, GetGatewayRequest, GetGatewayResponse, Lane, ListConditionsRequest, Status};

use super::{
    connect::{Client, Connection},
    render::{self, BOLD, Stop, counted, paint, plain, print},
};

const PAGE_SIZE: u32 = 1000;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Only this service's conditions; repeatable
    #[arg(long)]
    service: Vec<String>,
    /// Only conditions at, above or below this scope
    #[arg(long, value_name = "PATH")]
    scope: Option<String>,
    #[command(flatten)]
    connection: Connection,
}

/// What stands in one lane or several, and the worst status among them.
#[derive(Default, serde::Serialize)]
pub(super) struct Standing {
    pub(super) conditions: Vec<Condition>,
    status: Option<Status>,
}

#[derive(serde::Serialize)]
struct Report {
    gateway: GetGatewayResponse,
    #[serde(flatten)]
    standing: Standing,
}

pub(crate) async fn run(args: Args) -> Result<(), String> {
    render::finish(report(args).await)
}

async fn report(
    Args {
        service,
        scope,
        connection,
    }: Args,
) -> Result<(), Stop> {
    let mut client = connection.client()?;
    let gateway = client
        .get_gateway(GetGatewayRequest {
            lane: connection.lane(),
        })
        .await;
    let gateway = gateway.map_err(|status| connection.explain(&status))?.into_inner();
    if !connection.json {
        let GetGatewayResponse {
            version, instance, bus, ..
        } = &gateway;
        print(plain(&format!(
            "faultgate {version} at {}, instance {instance}, bus {bus}",
            connection.gateway
        )))?;
    }

    // A lane that cannot be listed is when its troubles matter most, so the rest is printed first.
    let (mut all, mut refusal) = (Standing::default(), None);
    let filter = ListConditionsRequest {
        services: service,
        scope,
        ..ListConditionsRequest::default()
    };
    for lane in &gateway.lanes {
        let listed = list(
            &mut client,
            ListConditionsRequest {
                lane: lane.name.clone(),
                ..filter.clone()
            },
        )
        .await;
        let standing = listed
            .map_err(|status| refusal = Some(connection.explain(&status)))
            .unwrap_or_default();
        if !connection.json {
            print_lane(lane)?;
            standing.print()?;
        }
        all.conditions.extend(standing.conditions);
        all.status = all
            .status
            .into_iter()
            .chain(standing.status)
            .max_by_key(|status| status.level);
    }
    if connection.json {
        render::print_json(&Report { gateway, standing: all })?;
    }
    refusal.map_or(Ok(()), |refusal| Err(refusal.into()))
}

/// Reads every page.
pub(super) async fn list(client: &mut Client, mut request: ListConditionsRequest) -> Result<Standing, tonic::Status> {
    let mut conditions = Vec::new();
    request.page_size = PAGE_SIZE;
    loop {
        let page = client.list_conditions(request.clone()).await?.into_inner();
        conditions.extend(page.conditions);
        if page.next_page_token.is_empty() {
            return Ok(Standing {
                conditions,
                status: page.status,
            });
        }
        request.page_token = page.next_page_token;
    }
}

fn print_lane(lane: &Lane) -> Result<(), Stop> {
    print(format_args!(
        "\n{}: {}, {}, lag {}, {}",
        paint(BOLD, format!("lane {}", plain(&lane.name))),
        if lane.ready { "ready" } else { "not ready" },
        if lane.owner.is_empty() {
            "no owner".into()
        } else {
            format!("owner {}", plain(&lane.owner))
        },
        render::number(lane.lag),
        counted(lane.subscribers.into(), "subscriber")
    ))?;
    lane.totals
        .iter()
        .flat_map(render::totals)
        .try_for_each(|line| print(format_args!("  {line}")))?;
    lane.troubles.iter().map(render::trouble).try_for_each(print)
}

impl Standing {
    pub(super) fn print(&self) -> Result<(), Stop> {
        let Some(status) = &self.status else { return Ok(()) };
        let (now, count) = (
            SystemTime::now().into(),
            counted(self.conditions.len() as u64, "standing condition"),
        );
        print(format_args!("  status {}, {count}", render::status(status, now)))?;
        self.conditions.iter().try_for_each(|condition| {
            let id = render::paint(render::DIM, format!("id {}", render::plain(&condition.id)));
            print(format_args!("  {}  {id}", render::standing(condition, now)))
        })
    }
}
